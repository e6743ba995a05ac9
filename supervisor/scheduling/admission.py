"""Holding a child back while the machine has no room for it, and others are still at work to make some."""

import resource
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import trio

_MEMORY_RESERVE = 256 << 20
_DISK_RESERVE = 256 << 20
_DESCRIPTORS_EACH = 8
_DESCRIPTOR_RESERVE = 128
_POLL_SECONDS = 0.25


class _MemoryFiles(NamedTuple):
    """Where one version of control groups tells of a container's memory."""

    limit: str
    used: str
    figures: str
    reclaimable: str  # the line among the figures that counts what the kernel can take back


_CONTROL_GROUPS = (
    _MemoryFiles("memory.max", "memory.current", "memory.stat", "inactive_file"),
    _MemoryFiles(
        "memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "total_inactive_file"
    ),
)


class Admission:
    """Lets children start in turn, each when there are file descriptors, disk space and memory for it."""

    def __init__(self, disk: Path, starts: trio.CapacityLimiter) -> None:
        self.shortage: str | None = None  # what the next child is waiting for
        self._disk = disk
        self._starts = starts
        self._admitted: set[Callable[[], bool]] = set()
        self._in_turn = trio.StrictFIFOLock()

    async def wait_for_room(self) -> None:
        """Wait until there is room, or until no working child is left to make any."""
        async with self._in_turn:
            # Those before it must have started, so that the machine is judged by what they really use.
            async with self._starts:
                pass
            try:
                while (short := self._lacking()) and any(works() for works in self._admitted):
                    self.shortage = short
                    await trio.sleep(_POLL_SECONDS)
            finally:
                self.shortage = None

    @contextmanager
    def counting(self, works: Callable[[], bool]) -> Iterator[None]:
        """Count a child during the block. While it does not work, as when it waits for children, it frees nothing."""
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
        if free_memory() < _MEMORY_RESERVE:
            return "memory"
        return None


def free_memory(groups: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the bytes of memory that are left, on the machine or in its container, whichever is less."""
    free: int = psutil.virtual_memory().available
    for files in _CONTROL_GROUPS:
        # The files are missing outside a container, and the limit is a word where there is none.
        with suppress(OSError, ValueError, KeyError):
            limit = int((groups / files.limit).read_text())
            used = int((groups / files.used).read_text())
            figures = dict(line.split() for line in (groups / files.figures).read_text().splitlines())
            free = min(free, limit - used + int(figures[files.reclaimable]))
    return free


def raise_descriptor_limit() -> None:
    """Raise this process's limit on open files, since each child costs four."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS refuses more than 10,240, even where it calls the limit infinite.
    for wanted in (65_536, 10_240):
        with suppress(ValueError, OSError):
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
            return
