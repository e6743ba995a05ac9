"""Watching what sandboxes use. Control groups would be exact, but an ordinary user is rarely given one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import trio

from ramet.sandbox.backend import Load
from ramet.sandbox.launch import Sandboxed

_SHORTEST_PAUSE = 0.2
_REST_FACTOR = 20  # so that measuring takes a twentieth of a core at most


class Overrun(NamedTuple):
    """A limit that a sandbox went over, and how much it used."""

    what: str  # a field of Load
    used: int


class LimitMonitor:
    """The monitor that kills each watched sandbox that goes over the limits."""

    def __init__(self, limits: Load) -> None:
        self._limits = limits
        self._watched: dict[Sandboxed, Callable[[Overrun], None]] = {}

    @contextmanager
    def watching(self, sandboxed: Sandboxed, report: Callable[[Overrun], None]) -> Iterator[None]:
        """Watch a sandbox that has finished starting. If it goes over a limit, `report` is called before the kill."""
        self._watched[sandboxed] = report
        try:
            yield
        finally:
            self._watched.pop(sandboxed, None)

    async def run(self) -> None:
        """Measure the watched sandboxes at intervals, until cancelled."""
        cpu_seconds = 0.0
        while True:
            await trio.sleep(max(cpu_seconds * _REST_FACTOR, _SHORTEST_PAUSE))
            overruns, cpu_seconds = await trio.to_thread.run_sync(self._find_overruns, list(self._watched))
            for sandboxed, overrun in overruns.items():
                if report := self._watched.pop(sandboxed, None):
                    report(overrun)
                    await sandboxed.kill()

    def _find_overruns(self, sandboxes: list[Sandboxed]) -> tuple[dict[Sandboxed, Overrun], float]:
        """Return the sandboxes that are over a limit, and the CPU seconds that it took to measure them all."""
        started = time.thread_time()
        overruns = {}
        for sandboxed in sandboxes:
            if overrun := self._overrun(sandboxed):
                overruns[sandboxed] = overrun
        return overruns, time.thread_time() - started

    def _overrun(self, sandboxed: Sandboxed) -> Overrun | None:
        estimate = sandboxed.load(exact=False)
        if estimate.tasks > self._limits.tasks:
            return Overrun("tasks", estimate.tasks)
        if estimate.memory > self._limits.memory:
            # The estimate counts shared memory several times, so the slow measurement decides.
            memory = sandboxed.load(exact=True).memory
            if memory > self._limits.memory:
                return Overrun("memory", memory)
        return None
