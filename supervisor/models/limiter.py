"""How many calls one provider gets at once, from all agents together."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

CROWDED = (429, 503, 529)
# After a refusal the width stays put for this many times the pause, so that trying for more costs little.
_CALM = 5
_LONGEST_CALM = 60


class Limiter:
    def __init__(self) -> None:
        self.width = math.inf
        self._active = 0
        self._opens = self._calm = -math.inf
        self._queue = trio.StrictFIFOLock()
        self._freed = trio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._queue:
            while (full := self._active + 1 > self.width) or trio.current_time() < self._opens:
                await (self._freed.wait() if full else trio.sleep_until(self._opens))
            self._active += 1
        try:
            yield
        finally:
            self._active -= 1
            self._freed.set()
            self._freed = trio.Event()

    def refused(self, pause: float) -> None:
        """During a turn. The provider takes no more than the others that are under way, and none for now."""
        now = trio.current_time()
        self.width = max(min(self.width, self._active - 1), 1)
        self._opens = max(self._opens, now + pause)
        self._calm = max(self._calm, now + pause + min(pause * _CALM, _LONGEST_CALM))

    def served(self) -> None:
        """One more place for each round of calls, or a tenth more once that is faster."""
        if trio.current_time() >= self._calm:
            self.width += max(1 / self.width, 0.1)
