"""A session's supervisor process, from the first record to the summary. It only wires the parts together."""

import resource
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, closing, suppress

import structlog
import trio
from trio.to_thread import run_sync

from ramet.sandbox.backend import Backend
from ramet.supervisor.concurrency import background, first_error
from ramet.supervisor.control.server import Server, listening
from ramet.supervisor.errors import Exit
from ramet.supervisor.git.checkout import dependency_folders
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import begin
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.store import SessionFolder, sessions_of
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.merge.apply import apply_result
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.scheduling.attempt import describe
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.session.prepare import Plan, prove_sandbox
from ramet.supervisor.ui.presenter import Presenter
from ramet.supervisor.worktrees.site import Site

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def start(repo: Repository, plan: Plan, as_json: bool) -> Session:
    """Run a new session to its end."""
    _raise_descriptor_limit()
    return trio.run(_start, repo, plan, Presenter(as_json))


async def _start(repo: Repository, plan: Plan, presenter: Presenter) -> Session:
    # A signal that is being ignored, as under nohup, stays ignored.
    heeded = [number for number in _SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN]
    with ExitStack() as stack:
        signals = stack.enter_context(trio.open_signal_receiver(*heeded))
        backend = await prove_sandbox()
        folder = SessionFolder(sessions_of(repo.common) / plan.start.session)
        folder.path.mkdir(mode=0o700, parents=True)
        stack.enter_context(folder.locked())
        listener = stack.enter_context(listening(folder.socket))
        diagnostics = stack.enter_context((folder.path / "diagnostics.log").open("a"))
        structlog.configure(
            processors=[
                structlog.processors.TimeStamper("iso"),
                structlog.processors.format_exc_info,
                structlog.processors.JSONRenderer(),
            ],
            logger_factory=structlog.WriteLoggerFactory(diagnostics),
        )
        writer = stack.enter_context(closing(Writer(folder.log)))
        journal = Journal(writer, begin(plan.start, writer.append(plan.start)))
        await _Supervisor(repo, folder, journal, backend, presenter).run(plan.events, listener, signals)
        return journal.state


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

    async def run(self, events: Sequence[e.Event], listener: socket.socket, signals: AsyncIterator[int]) -> None:
        fault = applied = None
        async with background(self._heed, signals):
            try:
                for event in (e.SandboxProved(self._backend.name), *events):
                    self._journal.append(event)
                await self._journal.sync()
                self._presenter.begin(self._state, events)
                self._journal.listeners.append(self._presenter.event)
                await self._work(listener)
                if self._state.settings.apply and self._state.ok and not self._signal:
                    applied = await run_sync(apply_result, self._repo, self._state)
            except Exception as error:
                cause = first_error(error)
                assert isinstance(cause, Exception)
                fault = describe(cause)
            stop = self._verdict(fault)
            with suppress(LogError):
                await self._journal.record(stop)
            self._state.stop = stop
            await run_sync(self._presenter.end, self._state, applied)

    async def _work(self, listener: socket.socket) -> None:
        dependencies = await run_sync(dependency_folders, self._repo, self._state.settings.dependencies)
        site = Site(self._repo, self._backend, self._folder, dependencies)
        await run_sync(site.prepare)
        models = Gateway(self._state.settings.model_timeout)
        scheduler = Scheduler(self._journal, site, models)
        try:
            async with (
                background(Server(scheduler).serve, listener),
                background(self._presenter.animate, scheduler.step),
            ):
                with self._working:
                    await scheduler.run()
        finally:
            await models.aclose()
            await run_sync(site.clear)

    async def _heed(self, signals: AsyncIterator[int]) -> None:
        async for number in signals:
            self._presenter.say("Still saving work." if self._signal else "Stopping, and saving all work.")
            self._signal = self._signal or number
            self._working.cancel()

    def _verdict(self, fault: str | None) -> e.SessionStopped:
        if self._signal:
            return e.SessionStopped(128 + self._signal, fault or f"interrupted by {signal.Signals(self._signal).name}")
        return e.SessionStopped(int(Exit.OK if self._state.ok and not fault else Exit.INCOMPLETE), fault)


def _raise_descriptor_limit() -> None:
    """Each child costs four descriptors. macOS refuses more than 10,240 even where it calls the limit infinite."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65_536, 10_240):
        with suppress(ValueError, OSError):
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
            return
