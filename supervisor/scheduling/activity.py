"""One of the `--jobs` places for a working child, and the clock that runs only while the child works."""

import math

import trio


class Slot:
    def __init__(self, slots: trio.Semaphore | None, timeout: float) -> None:
        """`slots` is None for a child that takes no slot. Its clock runs all the same."""
        self.timer = trio.CancelScope()
        self.timeout = timeout
        self._slots = slots
        self._left = timeout
        self._held = False

    def is_held(self) -> bool:
        return self._held

    async def take(self) -> None:
        if self._slots:
            await self._slots.acquire()
        self._held = True

    def start_clock(self) -> None:
        self.timer.deadline = trio.current_time() + self._left

    def stop_clock(self) -> None:
        self._left = min(self._left, self.timer.deadline - trio.current_time())
        self.timer.deadline = math.inf

    def give_up(self) -> None:
        if self._held and self._slots:
            self._slots.release()
        self._held = False
