"""What the processes of each sandbox use, from one pass over the process table."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

# Positions in /proc/PID/stat, counted from the field after the command's name.
_PARENT_FIELD = 1
_CPU_FIELDS = slice(11, 15)
_RESIDENT_PAGES_FIELD = 21


class _Process(Struct):
    pid: int
    parent: int
    cpu_seconds: float
    memory_bytes: int


class ProcessTable:
    """A snapshot of the machine's processes."""

    def __init__(self) -> None:
        self._children: dict[int, list[int]] = defaultdict(list)
        self._processes: dict[int, _Process] = {}
        processes = _from_proc() if os.path.exists("/proc/self/stat") else _from_psutil()
        for process in processes:
            self._children[process.parent].append(process.pid)
            self._processes[process.pid] = process

    def measure(self, roots: Iterable[int]) -> tuple[float, int]:
        """Return the CPU seconds and the resident bytes of these process trees. Ended commands count for the CPU."""
        pids = list(roots)
        # The list grows as it is walked, and so comes to hold every descendant.
        for pid in pids:
            pids += self._children.get(pid, ())
        processes = [self._processes[pid] for pid in pids if pid in self._processes]
        cpu_seconds = sum(process.cpu_seconds for process in processes)
        memory_bytes = sum(process.memory_bytes for process in processes)
        return round(cpu_seconds, 2), memory_bytes


def _from_proc() -> Iterator[_Process]:
    """Read /proc directly. That is ten times as fast as psutil, which matters with a thousand children."""
    ticks_per_second = os.sysconf("SC_CLK_TCK")
    page_bytes = os.sysconf("SC_PAGE_SIZE")
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            fields = _stat_of(name).rpartition(b")")[2].split(maxsplit=_RESIDENT_PAGES_FIELD + 1)
            yield _Process(
                pid=int(name),
                parent=int(fields[_PARENT_FIELD]),
                cpu_seconds=sum(map(int, fields[_CPU_FIELDS])) / ticks_per_second,
                memory_bytes=int(fields[_RESIDENT_PAGES_FIELD]) * page_bytes,
            )


def _stat_of(pid: str) -> bytes:
    descriptor = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
    try:
        return os.read(descriptor, 2048)
    finally:
        os.close(descriptor)


def _from_psutil() -> Iterator[_Process]:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error), process.oneshot():
            yield _Process(
                pid=process.pid,
                parent=process.ppid(),
                cpu_seconds=sum(process.cpu_times()[:4]),
                memory_bytes=process.memory_info().rss,
            )
