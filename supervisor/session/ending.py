"""A session's last steps: `--apply`, and the exit code."""

import signal
from collections.abc import Awaitable, Callable, Sequence

import trio
from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.errors import Exit, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.applied import Applied
from ramet.supervisor.merge.apply import head_to_sync
from ramet.supervisor.merge.protected import hooks_in_result
from ramet.supervisor.merge.result_branch import commit_to_adopt
from ramet.supervisor.models.pacing import why_paused
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.requeuing import needs_only_the_queue
from ramet.supervisor.text import listing


class Fault(Struct, frozen=True):
    """An error that stopped the whole session."""

    reason: str
    exit: int = Exit.INCOMPLETE
    is_shortage: bool = False  # then the session only pauses


async def apply(
    journal: Journal, repo: Repository, run_tasks: Callable[[Sequence[Task]], Awaitable[None]]
) -> Applied | None:
    """Carry out `--apply`. Return None if commits that the user has made meanwhile could not be synced."""
    from ramet.supervisor.merge.applying import apply_commit, ready_checkout

    state = journal.state
    for recovery in await run_sync(ready_checkout, repo):
        journal.append(e.Noticed(recovery.report))
    if await run_sync(repo.current_branch) != state.checkout:
        raise RametError("You have switched branches since the session began, so --apply did nothing.")
    if armed := await run_sync(hooks_in_result, repo, state):
        raise RametError(
            f"--apply did nothing, since {listing(armed)} would run unasked. Read it, then run `ramet apply`."
        )
    for find_commit in (commit_to_adopt, head_to_sync):
        commit = await run_sync(find_commit, repo, state)
        sync_task = await run_sync(decisions.sync, state, repo, commit) if commit else None
        if sync_task:
            await journal.record(sync_task)
            await run_tasks(state.unfinished)
        if not state.ok:
            return None
    commit = await run_sync(_shaped_result, journal, repo)
    return await run_sync(apply_commit, repo, state, commit)


def _shaped_result(journal: Journal, repo: Repository) -> str:
    """Return the result with the history and the signatures that the settings ask for. This runs in a thread."""
    from ramet.supervisor.delivery.contents import whole_result
    from ramet.supervisor.delivery.making import make_delivery
    from ramet.supervisor.delivery.shape import Shape
    from ramet.supervisor.merge.applying import require_result

    def record(event: e.Event) -> None:
        trio.from_thread.run(journal.record, event)

    state = journal.state
    require_result(repo, state)
    delivery = make_delivery(
        repo,
        state,
        whole_result(repo, state),
        shape=Shape.of(state.settings),
        receiver=repo.resolve("HEAD"),
        say=lambda text: record(e.Noticed(text)),
        record=record,
    )
    return delivery.commit


def last_record(state: Session, stopped_by: int | None, fault: Fault | None) -> e.SessionStopped:
    """Return the record with the session's exit code. A signal outranks a pause, and a pause outranks a failure."""
    reason = fault.reason if fault else None
    if stopped_by:
        return e.SessionStopped(128 + stopped_by, reason or f"interrupted by {signal.Signals(stopped_by).name}")
    if state.unfinished and (fault is None or fault.is_shortage):
        return e.SessionStopped(int(Exit.PAUSED), reason or _why_paused(state))
    if fault:
        return e.SessionStopped(int(fault.exit), reason)
    return e.SessionStopped(int(Exit.OK if state.ok else Exit.INCOMPLETE))


def _why_paused(state: Session) -> str | None:
    if state.rechecking and not all(map(needs_only_the_queue, state.unfinished)):
        return "--check judges only finished work, so `ramet resume` goes on with the rest"
    return why_paused(state)
