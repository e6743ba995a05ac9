"""The life of one worktree: fill it, do the work, kill the child, save what it wrote, remove it."""

from contextlib import suppress

import trio

from ramet.supervisor.agents.requirements import hire
from ramet.supervisor.errors import TaskFailure, Unavailable, disk_is_full
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.scheduling.command import CommandFailed, CommandInterrupted, require_clean_start, run_command
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.saving import keep, save, save_and_remove
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.taskfiles.answers import bare
from ramet.supervisor.text import span
from ramet.supervisor.worktrees.channel import WorkerDied


async def carry_out(run: Run) -> None:
    """Leaves the attempt `merging`, `failed` or `paused`; after cancellation, `cancelled` or `paused`.

    In every case its processes are dead and its work is saved, or else its worktree is kept.
    """
    saved = False
    failure: Exception | None = None
    try:
        await run.journal.sync()
        if run.attempt.start != run.attempt.base and not run.attempt.commit:
            await keep(run.services, run.attempt, run.attempt.start)
        with run.slot.timer:
            result = await _work(run)
            run.move(
                State.MERGING,
                result=result if run.attempt.task.spec.output_schema is None or run.attempt.planning else bare(result),
            )
        if run.attempt.state is not State.MERGING:
            raise TaskFailure(run.workspace.limit_exceeded or f"timed out after {span(run.slot.timeout)}")
        run.step = "saving its work"
        await run.transcript.sync()
        await run.journal.sync()
        with suppress(WorkerDied):
            refusal = await save(run.services, run.attempt, run.workspace, final=True) if run.workspace.filled else None
            saved = True
            if refusal:
                raise TaskFailure(refusal)
    except LogError:
        raise
    except Exception as error:
        failure = error
        if isinstance(error, Unavailable):
            run.may_go_on = error.over
    finally:
        with trio.CancelScope(shield=True):
            await run.workspace.stop()
            try:
                _state_once_dead(run, failure)
            finally:
                run.step = "saving its work"
                await save_and_remove(run.services, run.attempt, run.workspace, saved=saved)


async def _work(run: Run) -> str:
    """An agent whose worker dies gets a new one on the same files. A command must start afresh, as a new attempt."""
    command = run.attempt.task.spec.command
    if run.attempt.task.added.sync and not run.attempt.previous:
        return ""
    require_clean_start(run)
    task, number = run.attempt.task, run.attempt.number
    about = {"attempt": number, "prompt": task.spec.prompt, "command": command}
    if not task.observer and (veto := await run.services.hooks.ask("child_start", number, task, **about)):
        raise TaskFailure(veto)
    agent = None if command else await hire(run)
    deaths = 0
    while True:
        try:
            await run.enter_workspace()
            run.slot.start_clock()
            return await (agent.work() if agent else run_command(run, command or ""))
        except WorkerDied as death:
            deaths += 1
            if command or deaths > run.journal.state.settings.restarts:
                raise
            run.slot.stop_clock()
            await run.workspace.stop()
            await run.journal.record(e.Noticed(f"{run.attempt.task.id} is being restarted, because {death}."))


def _state_once_dead(run: Run, failure: Exception | None) -> None:
    attempt = run.attempt
    if reason := attempt.task.stop_reason:
        run.move(State.CANCELLED, reason)
    elif (
        failure
        and not isinstance(failure, CommandFailed)
        and (isinstance(failure, Unavailable) or disk_is_full(failure))
    ):
        if attempt.state is not State.MERGING:
            run.move(State.PAUSED, describe(failure))
    elif failure:
        again = Again.RESTART if isinstance(failure, CommandInterrupted) else None
        if isinstance(failure, WorkerDied) and attempt.task.spec.command:
            again = Again.CRASH if attempt.spent(Again.CRASH) < run.journal.state.settings.restarts else None
        output = failure.output if isinstance(failure, CommandFailed) else None
        run.journal.append(e.AttemptMoved(attempt.number, State.FAILED, describe(failure), output, again))
    elif attempt.state is not State.MERGING:
        run.move(State.PAUSED, "interrupted")


def free_number(services: Services, task: Task | None) -> int:
    """For a new attempt, past any files of one whose records were lost with the log's tail."""
    folder, (parent, line) = services.workspaces.session, (task.parent, task.line) if task else (None, e.ROOT)
    number = next(reversed(services.journal.state.attempts), 0) + 1
    while (folder.work / str(number)).exists() or folder.transcript(parent, line, number).exists():
        number += 1
    return number
