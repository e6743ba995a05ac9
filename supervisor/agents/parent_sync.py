"""Work passing between a parent's worktree and its line."""

from dataclasses import dataclass

from trio.to_thread import run_sync

from ramet.supervisor.merge.history import exchange_message
from ramet.supervisor.merge.markers import Combined, combine, files_with_new_markers
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.saving import keep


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
        combined = await _combine(run, own, tip) if tip else Combined(own)
        if combined.conflicts or combined.commit == tip:
            return combined.conflicts
        if lines.tip(run.line) == tip:
            # The parent's work is checked when the parent is merged, and the line when a child would be blamed.
            await lines.move(run.line, combined.commit, green=None)
            return ()


async def receive(run: Run) -> Received:
    """Bring the line into the parent's files, with markers where the two conflict."""
    repo = run.services.workspaces.repo
    tip = run.services.queues.lines.tip(run.line)
    if tip is None:
        return Received()
    own = await run.checkpoint()
    combined = (await _combine(run, own, tip)).commit
    if combined != own:
        await run.workspace.sync(own, combined)
        await keep(run.services, run.attempt, combined)
    # Looked for afresh, so that those of an earlier wait, or of one that a crash cut short, are not forgotten.
    conflicts = await run_sync(files_with_new_markers, repo, run.attempt.base, combined)
    return Received(tuple(await run_sync(repo.changed_files, own, combined)), tuple(conflicts))


async def _combine(run: Run, own: str, tip: str) -> Combined:
    return await run_sync(
        combine, run.services.workspaces.repo, own, tip, exchange_message(run.journal.state, run.attempt)
    )
