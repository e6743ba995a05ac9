"""Holding a child back while the machine has no room for it, and others are still at work to make some.

Room is measured before each child starts. What a child will need is not known, so a step can still meet a shortage.
That step waits for another task to finish, and from then on fewer children work at once, down to one. Only when steps
keep failing with nothing else at work is the machine given up on, and the task paused.
"""

import math
import resource
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from ramet.supervisor.errors import Lack
from ramet.supervisor.worktrees import headroom

_MEMORY_RESERVE = 256 << 20
_DISK_RESERVE = 256 << 20
_INODE_RESERVE = 1000
_PROCESS_RESERVE = 32
_DESCRIPTORS_EACH = 8
_DESCRIPTOR_RESERVE = 128
_POLL_SECONDS = 0.25
# A step that fails with nothing else at work is tried this many times more.
_TRIES_ALONE = 3
# After a shortage, twice as many children may work at once each time that this has passed without another.
_EASING_SECONDS = 30
_MAX_DOUBLINGS = 30


class Admission:
    """Lets children start in turn, each when there are file descriptors, disk, memory and processes for it."""

    def __init__(self, disk: Path, starts: trio.CapacityLimiter) -> None:
        self.shortage: str | None = None  # what the next child is waiting for
        self.successes = 0  # steps that have finished without meeting a shortage
        self._disk = disk
        self._starts = starts
        self._admitted: set[Callable[[], bool]] = set()
        self._in_turn = trio.StrictFIFOLock()
        self._landing = 0  # attempts whose work is on its way through the gates and the queue
        self._ceiling = math.inf  # how many children could work at once, as of the last shortage
        self._last_shortage = 0.0
        self._failures_alone = 0  # since the last success

    async def wait_for_room(self) -> None:
        """Wait until there is room, or until no working child is left to make any."""
        async with self._in_turn:
            # Those before it must have started, so that the machine is judged by what they really use.
            async with self._starts:
                pass
            try:
                while any(works() for works in self._admitted) and (short := self._lacking()):
                    self.shortage = short
                    await trio.sleep(_POLL_SECONDS)
            finally:
                self.shortage = None

    async def wait_after_shortage(self) -> bool:
        """Wait until a step that has met a shortage is worth another try. Return False if it is not."""
        self._ceiling = max(min(self._count_working(), self._current_ceiling() - 1), 1)
        self._last_shortage = trio.current_time()
        if self._is_busy():
            before = self.successes
            while self._is_busy() and self.successes == before:
                await trio.sleep(_POLL_SECONDS)
            return True
        self._failures_alone += 1
        if self._failures_alone > _TRIES_ALONE:
            return False
        await trio.sleep(_POLL_SECONDS * self._failures_alone)
        return True

    def note_success(self) -> None:
        self.successes += 1
        self._failures_alone = 0

    @contextmanager
    def counting(self, works: Callable[[], bool]) -> Iterator[None]:
        """Count a child during the block. While it does not work, as when it waits for children, it frees nothing."""
        self._admitted.add(works)
        try:
            yield
        finally:
            self._admitted.remove(works)

    @contextmanager
    def counting_a_landing(self) -> Iterator[None]:
        """Count work that is being landed during the block, since its checks take room too."""
        self._landing += 1
        try:
            yield
        finally:
            self._landing -= 1

    def _count_working(self) -> int:
        return sum(works() for works in self._admitted)

    def _is_busy(self) -> bool:
        return self._landing > 0 or any(works() for works in self._admitted)

    def _current_ceiling(self) -> float:
        doublings = (trio.current_time() - self._last_shortage) // _EASING_SECONDS
        return self._ceiling * math.pow(2, min(doublings, _MAX_DOUBLINGS))

    def _lacking(self) -> str | None:
        if self._ceiling < math.inf and self._count_working() >= self._current_ceiling():
            return "room on the machine"
        if headroom.free_descriptors() < (len(self._admitted) + 1) * _DESCRIPTORS_EACH + _DESCRIPTOR_RESERVE:
            return Lack.DESCRIPTORS.what
        if shutil.disk_usage(self._disk).free < _DISK_RESERVE:
            return Lack.DISK.what
        if headroom.free_inodes(self._disk) < _INODE_RESERVE:
            return Lack.INODES.what
        if headroom.free_memory() < _MEMORY_RESERVE:
            return Lack.MEMORY.what
        if headroom.free_processes() < _PROCESS_RESERVE:
            return Lack.PROCESSES.what
        return None


def raise_descriptor_limit() -> None:
    """Raise this process's limit on open files, since each child costs four."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS refuses more than 10,240, even where it calls the limit infinite.
    for wanted in (65_536, 10_240):
        with suppress(ValueError, OSError):
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
            return
