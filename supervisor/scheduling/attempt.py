"""The life of one worktree: fill it, do the work, kill the child, save what it wrote, and remove it."""

from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

import trio

from ramet.supervisor.errors import Cause, Shortage, TaskFailure, Unavailable, first_exception
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.scheduling.activity import Activity
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.command import CommandWork, require_clean_start
from ramet.supervisor.scheduling.run import Run, Work
from ramet.supervisor.scheduling.saving import WorkSaver
from ramet.supervisor.scheduling.steps import move_once_dead
from ramet.supervisor.scheduling.worktree import AttemptWorktree
from ramet.supervisor.taskfiles.answers import bare
from ramet.supervisor.text import span
from ramet.supervisor.worktrees.channel import SandboxDidNotStart, WorkerDied
from ramet.supervisor.worktrees.machine import Machine


class AttemptRunner:
    """Runs attempts, from `running` until their processes are dead and their work is saved."""

    def __init__(
        self,
        *,
        journal: Journal,
        folder: SessionFolder,
        open_worktree: Callable[[Attempt, Activity, Transcript], AttemptWorktree],
        start_agent: Callable[[Run], Awaitable[Work]],
        saver: WorkSaver,
        machine: Machine,
        hooks: Hooks,
        board: StatusBoard,
    ) -> None:
        self._journal = journal
        self._folder = folder
        self._open_worktree = open_worktree
        self._start_agent = start_agent
        self._saver = saver
        self._machine = machine
        self._hooks = hooks
        self._board = board

    def free_number(self, task: Task | None) -> int:
        """Return a number for a new attempt, past the files of any whose records were lost with the log's tail."""
        number = _last_number(self._journal.state) + 1
        parent = task.parent if task else None
        line = task.line if task else e.ROOT
        while (self._folder.work / str(number)).exists() or self._folder.transcript(parent, line, number).exists():
            number += 1
        return number

    async def run(self, attempt: Attempt, activity: Activity) -> Unavailable | Shortage | None:
        """Run the attempt until it is `merging`, `failed` or `paused`. Return what held it up, if something did.

        After a cancellation it is `cancelled` or `paused`. In every case its processes are dead, and either its work
        is saved or its worktree is still there. It raises no error unless the session's log has failed.
        """
        try:
            with (
                closing(Transcript.open(self._folder, attempt)) as transcript,
                closing(self._open_worktree(attempt, activity, transcript)) as worktree,
            ):
                run = Run(self._journal, attempt, activity, transcript, worktree)
                with run.on_close, self._board.showing(run):
                    failure = await self._work_and_clean_up(run)
        except Exception as error:
            failure = self.explain(error)
            self.settle(attempt, failure)
        return failure if isinstance(failure, Unavailable | Shortage) else None

    def explain(self, error: Exception) -> Exception:
        """Return the shortage behind an error of one task, or else the error. A failure of the log is raised again."""
        if self._journal.failed:
            raise error
        error = first_exception(error)
        return self._machine.shortage_behind(error) or error

    def settle(self, attempt: Attempt, failure: Exception | None) -> None:
        """Give an attempt whose processes are dead the state that follows from `failure`, as `explain` returned it."""
        reason = describe(failure) if failure else None
        is_shortage = isinstance(failure, Shortage)
        if attempt.state in FINAL or attempt.state is State.REVIEW:
            if not is_shortage:
                self._journal.append(e.Noticed(f"Cleaning up after {attempt.task.id} failed: {reason}"))
        elif move := move_once_dead(self._journal.state, attempt, failure, reason, is_shortage=is_shortage):
            self._journal.append(move)

    async def _work_and_clean_up(self, run: Run) -> Exception | None:
        saved = False
        failure: Exception | None = None
        try:
            await self._work_in_time(run)
            # If the worker dies now, a second one saves the files below.
            with suppress(WorkerDied):
                refusal = await self._save_finished_work(run)
                saved = True
                if refusal:
                    raise TaskFailure(refusal, cause=Cause.SCOPE)
        except Exception as error:
            failure = self.explain(error)
        finally:
            await self._clean_up(run, failure, saved)
        return failure

    async def _work_in_time(self, run: Run) -> None:
        """Do the work under the attempt's timeout, and move it to `merging`."""
        attempt = run.attempt
        await self._journal.sync()
        if attempt.start != attempt.base and not attempt.commit:
            await self._saver.keep(attempt, attempt.start)
        with run.activity.timer:
            result = await self._work(run)
            if attempt.gave_up:
                raise TaskFailure(f"it gave up: {attempt.gave_up.reason}", cause=Cause.BLOCKED)
            if attempt.task.spec.output_schema is not None and not attempt.planning:
                result = bare(result)
            self._journal.append(e.AttemptMoved(attempt.number, State.MERGING, result=result))
        if attempt.state is not State.MERGING:
            raise TaskFailure(
                run.worktree.limit_exceeded or f"timed out after {span(run.activity.timeout)}", cause=Cause.LIMIT
            )

    async def _work(self, run: Run) -> str:
        """Return the result. An agent whose worker dies gets a new one, but a command needs a new attempt."""
        task = run.attempt.task
        if run.attempt.needs_no_work:
            return ""
        require_clean_start(run)
        await self._ask_hooks(run.attempt)
        work: Work
        if task.spec.command:
            work = CommandWork(run, task.spec.command, self._machine)
        else:
            work = await self._start_agent(run)
        deaths = 0
        while True:
            try:
                if work.begins_in_worktree:
                    await run.worktree.enter(work.extra_access)
                run.activity.start_clock()
                return await work.work()
            except WorkerDied as death:
                deaths += 1
                if (
                    task.spec.command
                    or isinstance(death, SandboxDidNotStart)
                    or deaths > self._journal.state.settings.restarts
                ):
                    raise
                run.activity.stop_clock()
                await run.worktree.workspace.stop()
                await self._journal.record(e.Noticed(f"{task.id} is being restarted, because {death}."))

    async def _ask_hooks(self, attempt: Attempt) -> None:
        task = attempt.task
        if task.observer:
            return
        details = {"attempt": attempt.number, "prompt": task.spec.prompt, "command": task.spec.command}
        if veto := await self._hooks.ask("child_start", attempt.number, task, **details):
            raise TaskFailure(veto, cause=Cause.HOOK)

    async def _save_finished_work(self, run: Run) -> str | None:
        """Save through the child's own worker, which is quickest. Return the reason, if it must not be merged."""
        run.activity.step = "saving its work"
        await run.transcript.sync()
        await self._journal.sync()
        if not run.worktree.workspace.filled:
            return None
        return await self._saver.save(run.attempt, run.worktree.workspace, final=True)

    async def _clean_up(self, run: Run, failure: Exception | None, saved: bool) -> None:
        """Kill the child before the state says that it has stopped. Then save its work and remove its worktree."""
        workspace = run.worktree.workspace
        with trio.CancelScope(shield=True):
            await workspace.stop()
            try:
                self.settle(run.attempt, failure)
            finally:
                run.activity.step = "saving its work"
                await self._saver.save_and_remove(run.attempt, workspace, already_saved=saved)


def _last_number(session: Session) -> int:
    return next(reversed(session.attempts), 0)
