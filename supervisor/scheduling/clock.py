"""A clock that stands still while the process does, so that a sleeping laptop times nothing out."""

import time

import trio

_TICK = 1.0


class WakingClock(trio.abc.Clock):
    """The loop wakes at least once a tick. A much longer gap between two readings was spent suspended."""

    def __init__(self) -> None:
        self._last = time.monotonic()
        self._elapsed = 0.0

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        now = time.monotonic()
        self._elapsed += min(now - self._last, 2 * _TICK)
        self._last = now
        return self._elapsed

    def deadline_to_sleep_time(self, deadline: float) -> float:
        return min(deadline - self.current_time(), _TICK)
