"""How many calls one provider gets at once, from all agents together."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

# After a refusal the width stays put for this many times the pause, so that trying for more costs little.
_CALM = 5
_LONGEST_CALM = 60


class Limiter:
    """Lets `width` calls run at once. It narrows when the provider refuses one, and widens as calls are served."""

    def __init__(self) -> None:
        self.width = math.inf
        self._active = 0
        self._paused_until = -math.inf
        self._widens_from = -math.inf
        self._queue = trio.StrictFIFOLock()
        self._freed = trio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for a place, in order of arrival, and hold it during the block."""
        async with self._queue:
            while self._is_full() or trio.current_time() < self._paused_until:
                if self._is_full():
                    await self._freed.wait()
                else:
                    await trio.sleep_until(self._paused_until)
            self._active += 1
        try:
            yield
        finally:
            self._active -= 1
            self._freed.set()
            self._freed = trio.Event()

    def refused(self, pause: float) -> None:
        """Note, during a turn, that the provider takes only the other calls under way, and no new one for `pause`."""
        now = trio.current_time()
        self.width = max(min(self.width, self._active - 1), 1)
        self._paused_until = max(self._paused_until, now + pause)
        self._widens_from = max(self._widens_from, now + pause + min(pause * _CALM, _LONGEST_CALM))

    def served(self) -> None:
        """Widen by one place for each round of calls, or by a tenth once that is faster."""
        if trio.current_time() >= self._widens_from:
            self.width += max(1 / self.width, 0.1)

    def _is_full(self) -> bool:
        return self._active + 1 > self.width
