"""The life of one worktree: fill it, do the work, kill the child, save what it wrote, remove it."""

import structlog
import trio

from ramet.sandbox.backend import SandboxError
from ramet.supervisor.agents.loop import Agent
from ramet.supervisor.errors import RametError, TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.states import State
from ramet.supervisor.scheduling.command import CommandFailed, run_command
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import span

_log = structlog.get_logger()


async def carry_out(run: Run, timeout: float) -> None:
    """Leaves the attempt `merging` or `failed`; after cancellation, `cancelled` or `paused`.

    In every case its processes are dead and its work is saved, or else its worktree is kept.
    """
    saved = False
    failure: Exception | None = None
    try:
        await run.journal.sync()
        await run.workspace.create(run.attempt.tip)
        with run.slot.timer:
            run.slot.start_clock()
            spec = run.attempt.task.spec
            result = await (run_command(run, spec.command) if spec.command else Agent(run).work())
            run.move(State.MERGING, result=result)
        if run.attempt.state is not State.MERGING:
            raise TaskFailure(f"timed out after {span(timeout)}")
        run.step = "saving its work"
        await run.transcript.sync()
        refusal = await run.save(final=True)
        saved = True
        if refusal:
            raise TaskFailure(refusal)
    except LogError:
        raise
    except Exception as error:
        failure = error
    finally:
        with trio.CancelScope(shield=True):
            await run.workspace.stop()
            try:
                _state_once_dead(run, failure)
            finally:
                await _clear_away(run, saved)


def describe(error: Exception) -> str:
    if isinstance(error, TaskFailure | RametError | SandboxError | OSError):
        return str(error)
    _log.error("unexpected error", exc_info=error)
    return f"a fault in Ramet ({type(error).__name__}: {error}); the session's diagnostics.log has the details"


def _state_once_dead(run: Run, failure: Exception | None) -> None:
    if cancel := run.attempt.task.cancel:
        run.move(State.CANCELLED, cancel.reason)
    elif failure:
        run.move(State.FAILED, describe(failure), failure.output if isinstance(failure, CommandFailed) else None)
    elif run.attempt.state is not State.MERGING:
        run.move(State.PAUSED, "interrupted")


async def _clear_away(run: Run, saved: bool) -> None:
    run.step = "saving its work"
    try:
        # A checkout that never finished holds nothing of the child's, and would read as a mass deletion.
        if run.workspace.filled and not saved:
            refusal = await run.save(final=True)
            if refusal and run.attempt.state is State.MERGING:
                run.move(State.FAILED, refusal)
    except Exception as error:
        await run.journal.record(e.WorktreeKept(run.attempt.number, str(run.workspace.keep()), describe(error)))
        if run.attempt.state is State.MERGING:
            run.move(State.FAILED, "its work could not be saved")
        return
    try:
        await run.workspace.destroy()
    except OSError as error:
        run.journal.append(e.Noticed(f"The worktree of {run.attempt.task.id} could not be removed: {error}"))
