"""Work passing between a parent's worktree and its line."""

from dataclasses import dataclass

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.history import exchange_message
from ramet.supervisor.scheduling.run import Run


@dataclass(frozen=True)
class Received:
    changed: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()


async def give(run: Run) -> tuple[str, ...]:
    """Put the parent's present state on its line, for new children to fork from. Returns the files that prevent it."""
    lines = run.services.queues.lines
    own = await run.checkpoint()
    while True:
        tip = lines.tip(run.line)
        combined, conflicts = await _combine(run, own, tip) if tip else (own, ())
        if conflicts or combined == tip:
            return conflicts
        if lines.tip(run.line) == tip:
            # The parent's work is checked when the parent is merged, and the line when a child would be blamed.
            await lines.move(run.line, combined, green=None)
            return ()


async def receive(run: Run) -> Received:
    """Bring the line into the parent's files, with markers where the two conflict."""
    repo = run.services.site.repo
    tip = run.services.queues.lines.tip(run.line)
    if tip is None or await run_sync(repo.is_ancestor, tip, run.attempt.tip):
        return Received()
    own = await run.checkpoint()
    combined, conflicts = await _combine(run, own, tip)
    await run.workspace.sync(own, combined)
    await run.keep(combined, {})
    return Received(tuple(await run_sync(repo.changed_files, own, combined)), conflicts)


async def _combine(run: Run, own: str, tip: str) -> tuple[str, tuple[str, ...]]:
    return await run_sync(combine, run.services.site.repo, own, tip, exchange_message(run.journal.state, run.attempt))


def combine(repo: Repository, ours: str, theirs: str, message: str) -> tuple[str, tuple[str, ...]]:
    """A commit that holds both, and the files in which they conflict."""
    if repo.is_ancestor(ours, theirs):
        return theirs, ()
    if repo.is_ancestor(theirs, ours):
        return ours, ()
    merged = repo.merge(ours, theirs)
    return repo.commit(merged.tree, [ours, theirs], message), merged.conflicts
