"""What an attempt is doing at this moment: its slot, its clock, and the words that `ramet ps` shows for it."""

import math

import trio


class Activity:
    """One of the `--jobs` slots, and a timeout whose clock runs only while the child works."""

    def __init__(self, slots: trio.Semaphore | None, timeout: float) -> None:
        """`slots` is None for a child that takes no slot. Its clock runs all the same."""
        self.step = "its checkout"  # completes the sentence "It is waiting on ..."
        self.timeout = timeout
        self.timer = trio.CancelScope()  # cancelled when the time is up
        self._slots = slots
        self._seconds_left = timeout
        self._has_slot = False

    def has_slot(self) -> bool:
        return self._has_slot

    async def take_slot(self) -> None:
        if self._slots:
            await self._slots.acquire()
        self._has_slot = True

    def release_slot(self) -> None:
        if self._has_slot and self._slots:
            self._slots.release()
        self._has_slot = False

    def start_clock(self) -> None:
        self.timer.deadline = trio.current_time() + self._seconds_left

    def stop_clock(self) -> None:
        self._seconds_left = min(self._seconds_left, self.timer.deadline - trio.current_time())
        self.timer.deadline = math.inf

    def held_up(self, by: str | None) -> None:
        """Note that a model call waits for other agents, or with None that it goes on. That wait is not timed."""
        self.step = by or "the model"
        self.stop_clock()
        if not by:
            self.start_clock()
