"""Holding a child back while the machine has no room for it, and others are still at work to make some."""

import resource
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import trio

_MEMORY_RESERVE = 256 << 20
_DISK_RESERVE = 256 << 20
_DESCRIPTORS_EACH = 8
_DESCRIPTOR_RESERVE = 128
_LOOK_AGAIN = 0.25
# Of a container's memory: the files with its limit and its use, and the line that counts what the kernel can reclaim.
_CONTAINER = (
    ("memory.max", "memory.current", "memory.stat", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "total_inactive_file"),
)


class Admission:
    def __init__(self, disk: Path, starts: trio.CapacityLimiter) -> None:
        self.shortage: str | None = None
        self._disk = disk
        self._starts = starts
        self._admitted: set[Callable[[], bool]] = set()
        self._in_turn = trio.StrictFIFOLock()

    async def wait_for_room(self) -> None:
        """Not before one of `starts` is free, so that it is judged by what those before it really use."""
        async with self._in_turn:
            async with self._starts:
                pass
            try:
                while (short := self._lacking()) and any(works() for works in self._admitted):
                    self.shortage = short
                    await trio.sleep(_LOOK_AGAIN)
            finally:
                self.shortage = None

    @contextmanager
    def counting(self, works: Callable[[], bool]) -> Iterator[None]:
        """A child that does not work, as when it waits for its own children, will free nothing by itself."""
        self._admitted.add(works)
        try:
            yield
        finally:
            self._admitted.remove(works)

    def _lacking(self) -> str | None:
        needed = (len(self._admitted) + 1) * _DESCRIPTORS_EACH + _DESCRIPTOR_RESERVE
        if 0 < resource.getrlimit(resource.RLIMIT_NOFILE)[0] < needed:
            return "file descriptors"
        if shutil.disk_usage(self._disk).free < _DISK_RESERVE:
            return "disk space"
        return "memory" if free_memory() < _MEMORY_RESERVE else None


def free_memory(groups: Path = Path("/sys/fs/cgroup")) -> int:
    free: int = psutil.virtual_memory().available
    for limit, used, figures, reclaimable in _CONTAINER:
        with suppress(OSError, ValueError, KeyError):
            room = int((groups / limit).read_text()) - int((groups / used).read_text())
            free = min(free, room + int(dict(map(str.split, (groups / figures).read_text().splitlines()))[reclaimable]))
    return free


def raise_descriptor_limit() -> None:
    """Each child costs four descriptors. macOS refuses more than 10,240 even where it calls the limit infinite."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65_536, 10_240):
        with suppress(ValueError, OSError):
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
            return
