"""One run of a supervisor, from its first record to its last: recover, serve, run the tasks, and report."""

import secrets
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from functools import partial

import trio
from trio.to_thread import run_sync

from ramet.sandbox.backend import Backend
from ramet.supervisor.agents.held_secrets import hold_back_at_start
from ramet.supervisor.checkpoint.writing import Checkpoint
from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import BadInput, Cause, Exit, NoSandbox, RametError, first_exception, is_shortage
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe, noticing
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.applied import Applied
from ramet.supervisor.merge.apply import already_applied
from ramet.supervisor.merge.result_branch import remove_if_unused
from ramet.supervisor.scheduling import decisions, requeuing
from ramet.supervisor.session import ending
from ramet.supervisor.session.ending import Fault
from ramet.supervisor.session.instructions import Instructions
from ramet.supervisor.session.wiring import LiveSession, connect
from ramet.supervisor.views.output_files import write_output
from ramet.supervisor.views.presenter import Presenter
from ramet.supervisor.views.reports import Reports
from ramet.supervisor.worktrees.layer_store import remove_unused_layers
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.patience import patiently
from ramet.supervisor.worktrees.resources import WorkspaceResources


class Lifecycle:
    """Runs a session whose log is open. Whatever goes wrong, it ends with a last record and a summary."""

    def __init__(
        self,
        *,
        repo: Repository,
        folder: SessionFolder,
        journal: Journal,
        backend: Backend,
        presenter: Presenter,
        instructions: Instructions,
        stored: bool,
    ) -> None:
        self._repo = repo
        self._folder = folder
        self._journal = journal
        self._state = journal.state
        self._backend = backend
        self._presenter = presenter
        self._instructions = instructions
        self._stored = stored  # an earlier supervisor began it
        self._working = trio.CancelScope()
        self._signal: int | None = None
        self._exit_on_fault: int = Exit.INCOMPLETE
        self._applied: Applied | None = None
        # Each of these is set once it has begun, and is then owed an end.
        self._reports: Reports | None = None
        self._hooks: Hooks | None = None
        self._checkpoint: Checkpoint | None = None

    async def run(self, listener: socket.socket, signals: AsyncIterator[int]) -> None:
        async with background(self._heed, signals):
            fault = None
            try:
                await self._announce()
                await self._work(listener)
                fault = self._shortage_that_stalled_a_task()
            except Exception as error:
                fault = self._fault_of(first_exception(error))
            stop = await self._write_reports(fault)
            with suppress(LogError):
                await self._log_stop(stop)
            if self._instructions.is_choice and self._signal:
                stop = ending.last_record(self._state, self._signal, fault)  # for the command's own exit code
            self._state.stop = stop  # also if the log could not be written
            await patiently(run_sync, self._presenter.end, self._state, self._applied)

    def _fault_of(self, error: Exception) -> Fault:
        shortage = Machine(self._folder.path).shortage_behind(error)
        return Fault(describe(shortage or error), self._exit_on_fault, shortage is not None)

    def _shortage_that_stalled_a_task(self) -> Fault | None:
        for task in self._state.unfinished:
            for attempt in task.latest.values():
                if attempt.stalled and attempt.stalled.cause is Cause.MACHINE and attempt.stalled.reason:
                    return Fault(attempt.stalled.reason, is_shortage=True)
        return None

    async def _announce(self) -> None:
        if self._state.settings.no_sandbox:
            await self._journal.record(e.SandboxWaived())
        else:
            await self._journal.record(e.SandboxProved(self._backend.name))
        self._presenter.begin(self._state, self._instructions.report)
        self._journal.listeners.append(self._presenter.event)

    async def _work(self, listener: socket.socket) -> None:
        state = self._state
        resources = await run_sync(
            WorkspaceResources,
            self._repo,
            self._backend,
            self._folder,
            state.settings,
            state.start.base,
            self._journal.record,
        )
        live = connect(self._journal, resources, self._interrupt)
        is_for_the_user = state.interactive and not self._instructions.is_choice
        live.scheduler.held_open = self._instructions.lifeline is not None or is_for_the_user
        try:
            await self._prepare(live, resources)
            await self._serve_and_run(live, resources, listener)
            with noticing(self._journal, "Looking for deleted refs"):
                await live.saved_refs.restore()
            for attempt in state.attempts.values():
                with noticing(self._journal, f"Cleaning up after {attempt.task.id}"):
                    await patiently(live.saver.remove_leftover, attempt)
            if self._instructions.runs_tasks:
                await self._copy_artifacts(live)
        finally:
            await live.agents.aclose()
            # The machine may be about to go, and removing many files takes seconds. `resume` and `gc` do it later.
            if not (self._signal == signal.SIGTERM and resources.is_large):
                with noticing(self._journal, "Removing the session's shared files"):
                    await patiently(run_sync, resources.clear)
                    # A session that is to be resumed need not install and build again.
                    if not state.unfinished:
                        await patiently(run_sync, remove_unused_layers, self._folder)

    async def _copy_artifacts(self, live: LiveSession) -> None:
        """Copy those of paused tasks too, and of tasks that ended under an earlier supervisor."""
        try:
            await patiently(live.artifact_copies.copy, *self._state.tasks.values())
        except OSError as error:
            if is_shortage(error):
                raise
            raise RametError(f"the artifacts could not be copied: {error}. `ramet resume` copies them again") from None

    async def _prepare(self, live: LiveSession, resources: WorkspaceResources) -> None:
        """Bring the log up to date, and make what all worktrees share."""
        await run_sync(resources.prepare)
        if self._stored:
            await live.recovery.recover()
            for event in decisions.next_turn(self._state.lead):
                self._journal.append(event)
        for event in self._instructions.events:
            self._journal.append(event)
        hold_back_at_start(self._journal)
        if not self._stored:
            for caveat in resources.contents.caveats:
                self._journal.append(e.Noticed(caveat))
        await self._journal.sync()
        if self._instructions.runs_tasks:
            await live.artifact_copies.copy()
            self._reports = Reports(self._state, self._repo.root)
            self._reports.begin()
            self._journal.listeners.append(self._reports.event)
        for skill in self._state.skills.values():
            await run_sync(resources.share_skill, skill)

    async def _serve_and_run(self, live: LiveSession, resources: WorkspaceResources, listener: socket.socket) -> None:
        async with (
            resources.launcher.running(),
            background(live.presence.follow_client, self._instructions.lifeline),
            background(live.mcp_servers.serve),
            background(live.presence.watch),
            background(live.control.serve, listener),
            background(self._presenter.animate, live.board.step),
            AsyncExitStack() as stack,
        ):
            # Requests that wait for the scheduler are owed an answer even if it never runs.
            stack.callback(live.scheduler.begun.set)
            if self._instructions.runs_tasks:
                # The cluster is outside the scope that a signal cancels, since work is saved through it after that.
                await self._join_cluster(live, resources, stack)
                with self._working:
                    await self._ask_hooks_to_start(live.hooks)
                    await self._run_tasks(live)
                    await self._conclude(live)
                    if not self._state.unfinished and not self._state.start.in_place:
                        await run_sync(remove_if_unused, self._repo, self._state)

    async def _join_cluster(self, live: LiveSession, resources: WorkspaceResources, stack: AsyncExitStack) -> None:
        if not self._state.settings.cluster or not (self._state.unfinished or self._state.recheck_due):
            return
        from ramet.supervisor.cluster.nodes import connected
        from ramet.supervisor.cluster.remote import RemoteWorkspace

        try:
            cluster = await stack.enter_async_context(connected(resources, self._journal.record))
        except (BadInput, NoSandbox) as error:
            self._exit_on_fault = error.exit
            raise
        live.workspaces.use_cluster(partial(RemoteWorkspace, resources, cluster))

    async def _ask_hooks_to_start(self, hooks: Hooks) -> None:
        start = self._state.start
        veto = await hooks.ask(
            "session_start",
            secrets.token_hex(4),
            None,
            resumed=self._stored,
            title=start.title,
            base=start.base,
            branch=start.branch,
        )
        if veto:
            raise RametError(f"nothing was run: {veto}")
        self._hooks = hooks

    async def _run_tasks(self, live: LiveSession) -> None:
        state = self._state
        await live.checkpoint.begin()
        self._checkpoint = live.checkpoint
        if live.pull_requests:
            await live.pull_requests.survey()
        async with background(live.checkpoint.keep_current):
            useless_check = await live.recheck.requeue_if_due()
            await live.run_tasks(self._tasks_to_run(only_the_queue=state.rechecking or useless_check is not None))
        if useless_check:
            raise useless_check
        if live.pull_requests:
            await live.pull_requests.report_failures()

    def _tasks_to_run(self, *, only_the_queue: bool) -> list[Task]:
        state = self._state
        if self._instructions.only is not None:
            return requeuing.with_work_below([state.task(name) for name in self._instructions.only])
        if only_the_queue:
            tasks = [task for task in state.unfinished if requeuing.needs_only_the_queue(task)]
            return sorted(tasks, key=lambda task: task.attempts[-1].number)
        held = self._instructions.held
        return [task for task in state.unfinished if task not in held or requeuing.needs_only_the_queue(task)]

    async def _conclude(self, live: LiveSession) -> None:
        """Check a shared folder, or apply the result if the user asked for that."""
        state = self._state
        if state.start.in_place:
            if not state.unfinished:
                await live.queues.check_folder()
        elif self._instructions.only is not None:
            return
        elif state.settings.apply and state.ok:
            self._applied = await ending.apply(self._journal, self._repo, live.run_tasks)
        elif self._stored:
            self._applied = await run_sync(already_applied, self._repo, state)

    async def _write_reports(self, fault: Fault | None) -> e.SessionStopped:
        """Write the files that scripts read, and return the last record. A report that fails is a fault too."""
        stop = self._last_record(fault)
        self._state.stop = stop  # the reports show it
        try:
            if self._reports:
                await patiently(run_sync, partial(self._reports.end, summarise=self._instructions.only is None))
                await self._write_page()
        except OSError as error:
            reason = f"a report could not be written: {error}. `ramet resume` writes it again"
            fault = fault or Fault(reason, is_shortage=is_shortage(error))
            return self._last_record(fault)
        return stop

    async def _write_page(self) -> None:
        """Write the file that `--report` names."""
        if not self._state.settings.report:
            return
        from ramet.supervisor.report.page import html_page

        # A large page takes seconds, and the machine may be about to go.
        if self._checkpoint:
            await self._checkpoint.update()
        in_a_hurry = self._signal is not None
        make = partial(html_page, self._state, self._folder, self._repo, applied=self._applied, in_a_hurry=in_a_hurry)
        page = await patiently(run_sync, make)
        await patiently(
            run_sync, partial(write_output, self._state, self._repo.root, self._state.settings.report, page)
        )

    def _last_record(self, fault: Fault | None) -> e.SessionStopped:
        # To interrupt a choice gives up only that, and not the session's work.
        stopped_by = None if self._instructions.is_choice else self._signal
        return ending.last_record(self._state, stopped_by, fault)

    async def _log_stop(self, stop: e.SessionStopped) -> None:
        if self._hooks:
            with noticing(self._journal, "Running the hooks for the session's end"):
                await self._hooks.notify(
                    "session_end",
                    secrets.token_hex(4),
                    None,
                    exit=stop.exit,
                    branch=self._state.start.branch,
                    commit=self._state.branch_commit,
                )
        await self._journal.record(stop)
        if self._checkpoint:
            await self._checkpoint.update()

    def _interrupt(self, number: int) -> None:
        self._signal = self._signal or number
        self._working.cancel()

    async def _heed(self, signals: AsyncIterator[int]) -> None:
        async for number in signals:
            self._presenter.say("Still saving work." if self._signal else "Stopping, and saving all work.")
            self._interrupt(number)
