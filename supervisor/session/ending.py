"""A session's last steps: `--apply`, and the exit code."""

import signal

from trio.to_thread import run_sync

from ramet.supervisor.errors import Exit, RametError, disk_is_full
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.apply import Applied, apply_result, moved_head
from ramet.supervisor.merge.protected import armed_by_applying
from ramet.supervisor.models.pacing import why_paused
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.text import listing


async def apply(scheduler: Scheduler) -> Applied | None:
    """None if the user's branch has moved, and could not be synced."""
    journal, repo = scheduler.services.journal, scheduler.services.workspaces.repo
    state = journal.state
    if await run_sync(repo.current_branch) != state.checkout:
        raise RametError("You have switched branches since the session began, so --apply did nothing.")
    if armed := await run_sync(armed_by_applying, repo, state):
        raise RametError(
            f"--apply did nothing, since {listing(armed)} would run as a hook. Read it, then run `ramet apply`."
        )
    head = await run_sync(moved_head, repo, state)
    if head and (added := await run_sync(decisions.sync, state, repo, head)):
        await journal.record(added)
        await scheduler.run(state.unfinished)
    return await run_sync(apply_result, repo, state) if state.ok else None


def verdict(state: Session, stopped_by: int | None, fault: str | None, failure: int) -> e.SessionStopped:
    """A signal outranks a pause, and a pause the exit code of a `failure`."""
    if stopped_by:
        return e.SessionStopped(128 + stopped_by, fault or f"interrupted by {signal.Signals(stopped_by).name}")
    if state.unfinished and (not fault or disk_is_full(fault)):
        return e.SessionStopped(int(Exit.PAUSED), fault or why_paused(state))
    return e.SessionStopped(int(Exit.OK if state.ok and not fault else failure), fault)
