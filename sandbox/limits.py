"""Watching what sandboxes use. Control groups would be exact, but an ordinary user is rarely given one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import trio

from ramet.sandbox.backend import Load
from ramet.sandbox.launch import Sandboxed

_SHORTEST_PAUSE = 0.2
_REST_FACTOR = 20  # so that looking takes a twentieth of a core at most


class Overrun(NamedTuple):
    what: str  # a field of Load
    used: int


class Warden:
    def __init__(self, limits: Load) -> None:
        self._limits = limits
        self._watched: dict[Sandboxed, Callable[[Overrun], None]] = {}

    @contextmanager
    def watching(self, sandboxed: Sandboxed, report: Callable[[Overrun], None]) -> Iterator[None]:
        """For a sandbox that has finished starting. If it goes over a limit it is reported, then killed."""
        self._watched[sandboxed] = report
        try:
            yield
        finally:
            self._watched.pop(sandboxed, None)

    async def patrol(self) -> None:
        cost = 0.0
        while True:
            await trio.sleep(max(cost * _REST_FACTOR, _SHORTEST_PAUSE))
            found, cost = await trio.to_thread.run_sync(self._look, list(self._watched))
            for sandboxed, overrun in found.items():
                if report := self._watched.pop(sandboxed, None):
                    report(overrun)
                    await sandboxed.kill()

    def _look(self, sandboxes: list[Sandboxed]) -> tuple[dict[Sandboxed, Overrun], float]:
        started, found = time.thread_time(), {}
        for sandboxed in sandboxes:
            load = sandboxed.load(exact=False)
            if load.tasks > self._limits.tasks:
                found[sandboxed] = Overrun("tasks", load.tasks)
            elif (
                load.memory > self._limits.memory and (load := sandboxed.load(exact=True)).memory > self._limits.memory
            ):
                found[sandboxed] = Overrun("memory", load.memory)
        return found, time.thread_time() - started
