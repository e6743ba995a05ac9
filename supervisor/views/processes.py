"""What the processes of each sandbox use, from one pass over the process table."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress


class ProcessTable:
    def __init__(self) -> None:
        self._children: dict[int, list[int]] = defaultdict(list)
        self._use: dict[int, tuple[float, int]] = {}
        for pid, parent, cpu, memory in _from_proc() if os.path.exists("/proc/self/stat") else _from_psutil():
            self._children[parent].append(pid)
            self._use[pid] = cpu, memory

    def measure(self, roots: Iterable[int]) -> tuple[float, int]:
        """CPU seconds so far, ended commands included, and resident bytes now."""
        pids = list(roots)
        for pid in pids:
            pids += self._children.get(pid, ())
        use = [self._use[pid] for pid in pids if pid in self._use]
        return round(sum(cpu for cpu, _ in use), 2), sum(memory for _, memory in use)


def _from_proc() -> Iterator[tuple[int, int, float, int]]:
    """Ten times as fast as psutil, which matters with a thousand children."""
    tick, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            fields = file.read(2048).rpartition(b")")[2].split()
            yield int(name), int(fields[1]), sum(map(int, fields[11:15])) / tick, int(fields[21]) * page


def _from_psutil() -> Iterator[tuple[int, int, float, int]]:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error), process.oneshot():
            yield process.pid, process.ppid(), sum(process.cpu_times()[:4]), process.memory_info().rss
