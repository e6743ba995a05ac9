"""Merging one attempt's work onto a commit."""

from collections.abc import Sequence

from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.errors import Cause
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge import generated
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.commit_messages import merge_message
from ramet.supervisor.merge.drivers import Drivers, Sides
from ramet.supervisor.merge.dropped import notices_of_dropped_work
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.relocking import LockFiles
from ramet.supervisor.settings.schema import Generated
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.workspace import Installing


class Stacked(Struct, frozen=True):
    """The commit that merges an attempt's work."""

    commit: str
    notices: tuple[str, ...]  # what the user is told if it lands


async def merge_onto(
    repo: Repository, checks: Checks, session: Session, top: str, attempt: Attempt
) -> Stacked | Refusal:
    """Return a commit that merges the attempt's work into `top`, or why there can be none. No ref is moved."""
    rules = []
    if session.settings.generated:
        rules = await run_sync(generated.stale_rules, repo, session.settings.generated, attempt, top)
    lock_files = await LockFiles.find(repo, checks.installs, session, attempt, top)
    merged = await run_sync(_merge_trees, repo, rules, lock_files, top, attempt.tip)
    merged, notices = await Drivers(repo, checks, session.settings).run(merged, Sides.of(attempt, top))
    if not merged.clean:
        summary = f"it conflicts with merged work in {listing(merged.conflicts) or 'the layout of folders'}"
        return Refusal(
            State.CONFLICT,
            summary,
            evidence=merged.explanation,
            again=Again.MERGE,
            conflicts=merged.conflicts,
            cause=Cause.CONFLICT,
        )

    # The user's own history stays the first parent, so that their branch reads the same after `apply`.
    parents = [attempt.tip, top] if attempt.task.added.sync else [top, attempt.tip]

    def commit_of(tree: str) -> str:
        return repo.commit(tree, parents, merge_message(repo, session, attempt))

    tree = await lock_files.make_again(merged.tree, commit_of)
    if isinstance(tree, Refusal):
        return tree
    for rule in rules:
        # The command starts from the line's version of its files, and only those files are taken from what it leaves.
        draft_tree = await run_sync(_with_generated_files, repo, rule, tree, top)
        draft = await run_sync(commit_of, draft_tree)
        result = await checks.regenerate(rule.command, draft, await _installing_for(rule, checks, draft))
        if result.commit is None:
            summary = f"`{one_line(rule.command)}` fails to regenerate {listing(rule.paths)} with its work merged in"
            return Refusal(State.CONFLICT, summary, evidence=result.output, again=Again.MERGE, cause=Cause.CONFLICT)
        tree = await run_sync(_with_generated_files, repo, rule, tree, result.commit)
    if session.drops:
        notices += await run_sync(notices_of_dropped_work, repo, session, attempt, top)
    return Stacked(await run_sync(commit_of, tree), notices)


async def _installing_for(rule: Generated, checks: Checks, draft: str) -> Installing:
    """Return which dependencies a rule's command gets. Nothing can be installed before a lock file is made."""
    declarations = [path for project in await checks.installs.needed(draft) for path in project.files]
    return Installing.NEVER if generated.matching_paths([rule], declarations) else Installing.IF_POSSIBLE


def _merge_trees(repo: Repository, rules: Sequence[Generated], lock_files: LockFiles, top: str, work: str) -> Merged:
    resolve_generated = generated.conflict_resolver(repo, rules, top)
    return lock_files.resolve(resolve_generated(repo.merge(top, work)))


def _with_generated_files(repo: Repository, rule: Generated, tree: str, source: str) -> str:
    """Return `tree`, with the rule's files as they are in `source`."""
    paths = generated.matching_paths([rule], repo.changed_files(tree, source))
    return repo.with_files(tree, source, paths)
