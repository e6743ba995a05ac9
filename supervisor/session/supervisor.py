"""A session's supervisor process. It only wires the parts together: starting is resuming, from the first record."""

import secrets
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial

import trio
from trio.to_thread import run_sync

from ramet.sandbox.backend import Backend
from ramet.supervisor.checkpoint.writing import Checkpoint
from ramet.supervisor.concurrency import background, first_error
from ramet.supervisor.errors import BadInput, Exit, NoSandbox, RametError
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import sessions_of
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import current_session, describe
from ramet.supervisor.log.fingerprints import remember_secrets
from ramet.supervisor.log.fold import begin
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.merge.apply import Applied, applied_earlier
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.admission import raise_descriptor_limit
from ramet.supervisor.scheduling.clock import WakingClock
from ramet.supervisor.scheduling.saving import save_and_remove
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.session import ending
from ramet.supervisor.session.prepare import Plan
from ramet.supervisor.session.presence import Presence
from ramet.supervisor.session.recovery import recover
from ramet.supervisor.session.server import Server, listening
from ramet.supervisor.settings.load import with_current_restrictions
from ramet.supervisor.views.presenter import Presenter
from ramet.supervisor.views.reports import Reports
from ramet.supervisor.worktrees.preflight import prove_sandbox
from ramet.supervisor.worktrees.resources import WorkspaceFactory, require_overlays

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Instructions:
    """What a supervisor is to do once it has the state."""

    events: Sequence[e.Event] = ()
    only: Sequence[str] | None = None  # carry on just these tasks, and leave the others paused
    resumed: e.SessionResumed | None = None  # by default, with the settings as they were
    lifeline: int | None = None  # a pipe from the client that holds the session open


def start(repo: Repository, plan: Plan, presenter: Presenter, lifeline: int | None = None) -> Session:
    """Run a new session until it stops."""
    folder = SessionFolder(sessions_of(repo.common) / plan.start.session)
    return _supervise(repo, folder, plan.start, lambda _: Instructions(plan.notices, lifeline=lifeline), presenter)


def reopen(
    repo: Repository, folder: SessionFolder, decide: Callable[[Session], Instructions], presenter: Presenter
) -> Session:
    """Run a stored session until it stops again. If `decide` raises, nothing has changed."""
    return _supervise(repo, folder, None, decide, presenter)


def _supervise(
    repo: Repository,
    folder: SessionFolder,
    first: e.SessionStarted | None,
    decide: Callable[[Session], Instructions],
    presenter: Presenter,
) -> Session:
    async def main() -> Session:
        # A signal that is being ignored, as under nohup, stays ignored.
        heeded = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                signals = stack.enter_context(trio.open_signal_receiver(*heeded))
            else:
                signals = trio.open_memory_channel[int](0)[1]  # no other thread is sent any
            backend = await prove_sandbox(first.settings) if first else None
            for path in (folder.path.parent, folder.path):
                path.mkdir(mode=0o700, exist_ok=True)
            stack.enter_context(folder.locked())
            listener = stack.enter_context(listening(folder.socket))
            current_session.set(folder)
            reader = folder.reader()
            if first:
                writer = stack.enter_context(closing(Writer(reader)))
                state = begin(writer.append(first))
            else:
                state = folder.read(reader)
                writer = stack.enter_context(closing(Writer(reader)))
            instructions = decide(state)
            resumed = instructions.resumed or e.SessionResumed(
                with_current_restrictions(state.settings, repo.root) if instructions.only else state.settings
            )
            backend = backend or await prove_sandbox(resumed.settings)
            require_overlays(backend, folder)
            remember_secrets(folder)
            journal = Journal(writer, state)
            if not first:
                journal.append(resumed)
            await _Supervisor(repo, folder, journal, backend, presenter).run(instructions, not first, listener, signals)
            return state

    raise_descriptor_limit()
    return trio.run(main, clock=WakingClock())


class _Supervisor:
    def __init__(
        self, repo: Repository, folder: SessionFolder, journal: Journal, backend: Backend, presenter: Presenter
    ) -> None:
        self._repo = repo
        self._folder = folder
        self._journal = journal
        self._state = journal.state
        self._backend = backend
        self._presenter = presenter
        self._working = trio.CancelScope()
        self._signal: int | None = None
        self._applied: Applied | None = None
        self._reports: Reports | None = None
        self._checkpoint: Checkpoint | None = None
        self._failure: int = Exit.INCOMPLETE
        self._hooks: Hooks | None = None  # once they have let the session start

    async def run(
        self, instructions: Instructions, stored: bool, listener: socket.socket, signals: AsyncIterator[int]
    ) -> None:
        fault = None
        async with background(self._heed, signals):
            try:
                waived = self._state.settings.no_sandbox
                await self._journal.record(e.SandboxWaived() if waived else e.SandboxProved(self._backend.name))
                self._presenter.begin(self._state)
                self._journal.listeners.append(self._presenter.event)
                await self._work(instructions, stored, listener)
            except Exception as error:
                cause = first_error(error)
                assert isinstance(cause, Exception)
                fault = describe(cause)
            stop = await self._report(fault, instructions)
            with suppress(LogError):
                if self._hooks:
                    about = {
                        "exit": stop.exit,
                        "branch": self._state.start.branch,
                        "commit": self._state.branch_commit,
                    }
                    await self._hooks.tell("session_end", secrets.token_hex(4), None, **about)
                await self._journal.record(stop)
                if self._checkpoint:
                    await self._checkpoint.catch_up()
            self._state.stop = stop
            await run_sync(self._presenter.end, self._state, self._applied)

    async def _report(self, fault: str | None, instructions: Instructions) -> e.SessionStopped:
        self._state.stop = self._verdict(fault)
        try:
            if self._reports:
                await run_sync(partial(self._reports.end, summarise=instructions.only is None))
        except OSError as error:
            return self._verdict(fault or f"a report could not be written: {error}. `ramet resume` writes it again")
        return self._state.stop

    async def _work(self, instructions: Instructions, stored: bool, listener: socket.socket) -> None:
        state = self._state
        workspaces = await run_sync(
            WorkspaceFactory,
            self._repo,
            self._backend,
            self._folder,
            state.settings,
            state.start.base,
            self._journal.record,
        )
        models = Gateway(state.settings.model_timeout, state.settings.model_retries)
        scheduler = Scheduler(self._journal, workspaces, models)
        scheduler.held_open = instructions.lifeline is not None or state.interactive
        presence = Presence(scheduler, self._interrupt)
        try:
            await run_sync(workspaces.prepare)
            if stored:
                await recover(scheduler.services)
                for event in decisions.next_turn(state.lead):
                    self._journal.append(event)
            for event in [*instructions.events, *map(e.Noticed, () if stored else workspaces.contents.caveats)]:
                self._journal.append(event)
            await self._journal.sync()
            if instructions.only is None or instructions.only:
                self._reports = Reports(state, self._repo.root)
                self._reports.begin()
                self._journal.listeners.append(self._reports.event)
            for skill in state.skills.values():
                await run_sync(workspaces.show_skill, skill)
            async with (
                workspaces.launcher.running(),
                background(presence.follow_client, instructions.lifeline),
                background(scheduler.services.servers.serve),
                background(presence.watch),
                background(Server(scheduler, presence).serve, listener),
                background(self._presenter.animate, scheduler.step),
                AsyncExitStack() as stack,
            ):
                stack.callback(scheduler.begun.set)
                if instructions.only is None or instructions.only:
                    await self._join_cluster(workspaces, stack)
                    with self._working:
                        await self._run_tasks(scheduler, instructions.only, stored)
            for attempt in state.attempts.values():
                await save_and_remove(scheduler.services, attempt)
        finally:
            await models.aclose()
            # The machine may be about to go, and removing many files takes seconds. `resume` and `gc` do it later.
            if not (self._signal == signal.SIGTERM and workspaces.large):
                await run_sync(workspaces.clear)

    async def _join_cluster(self, workspaces: WorkspaceFactory, stack: AsyncExitStack) -> None:
        """Outside the scope that a signal cancels, since work is saved through it after that."""
        if workspaces.settings.cluster and self._state.unfinished:
            from ramet.supervisor.cluster.nodes import connected
            from ramet.supervisor.cluster.remote import Remote

            try:
                cluster = await stack.enter_async_context(connected(workspaces, self._journal.record))
            except (BadInput, NoSandbox) as error:
                self._failure = error.exit
                raise
            workspaces.elsewhere = partial(Remote, workspaces, cluster=cluster)

    async def _run_tasks(self, scheduler: Scheduler, only: Sequence[str] | None, resumed: bool) -> None:
        state, hooks = self._state, scheduler.services.hooks
        about = {"resumed": resumed, "title": state.start.title, "base": state.start.base, "branch": state.start.branch}
        if veto := await hooks.ask("session_start", secrets.token_hex(4), None, **about):
            raise RametError(f"nothing was run: {veto}")
        self._hooks = hooks
        await scheduler.services.checkpoint.begin()
        self._checkpoint = scheduler.services.checkpoint
        if state.settings.pr_each and state.unfinished:
            for event in await run_sync(scheduler.services.requests.already_open, abandon_on_cancel=True):
                self._journal.append(event)
        async with background(scheduler.services.checkpoint.keep_current):
            await scheduler.run(state.unfinished if only is None else [*map(state.task, only)])
        if state.start.in_place:
            if not state.unfinished:
                await scheduler.services.queues.judge_folder()
        elif state.settings.apply and state.ok and only is None:
            self._applied = await ending.apply(scheduler)
        elif resumed and only is None:
            self._applied = await run_sync(applied_earlier, self._repo, state)

    def _interrupt(self, number: int) -> None:
        self._signal = self._signal or number
        self._working.cancel()

    async def _heed(self, signals: AsyncIterator[int]) -> None:
        async for number in signals:
            self._presenter.say("Still saving work." if self._signal else "Stopping, and saving all work.")
            self._interrupt(number)

    def _verdict(self, fault: str | None) -> e.SessionStopped:
        return ending.verdict(self._state, self._signal, fault, self._failure)
