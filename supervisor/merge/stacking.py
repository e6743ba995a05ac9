"""Merging one attempt's work onto a commit."""

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge import generated
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.history import merge_message
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.text import listing, one_line


async def merge_onto(repo: Repository, checks: Checks, session: Session, top: str, attempt: Attempt) -> str | Refusal:
    """The merge commit, or why there can be none."""
    rules = await run_sync(generated.stale, repo, session.settings.generated, attempt, top)
    merged = await run_sync(lambda: generated.settle(repo, rules, top)(repo.merge(top, attempt.tip)))
    if not merged.clean:
        summary = f"it conflicts with merged work in {listing(merged.conflicts) or 'the layout of folders'}"
        return Refusal(State.CONFLICT, summary, merged.explanation, Again.MERGE, merged.conflicts)

    # The user's own history stays the first parent, so that their branch reads the same after `apply`.
    parents = [attempt.tip, top] if attempt.task.added.sync else [top, attempt.tip]
    message, tree = merge_message(session, attempt), merged.tree
    for rule in rules:
        paths = generated.covered([rule], await run_sync(repo.changed_files, top, tree))
        draft = await run_sync(repo.commit, await run_sync(repo.with_files, tree, top, paths), parents, message)
        result = await checks.regenerate(rule.command, draft)
        if result.commit is None:
            summary = f"`{one_line(rule.command)}` fails to regenerate {listing(rule.paths)} with its work merged in"
            return Refusal(State.CONFLICT, summary, result.output, Again.MERGE)
        paths = generated.covered([rule], await run_sync(repo.changed_files, tree, result.commit))
        tree = await run_sync(repo.with_files, tree, result.commit, paths)
    return await run_sync(repo.commit, tree, parents, message)
