"""Measuring how much of each thing the machine has left. Where there is no limit, the answer is infinite."""

import math
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# With this many processes to spare, it is not worth finding out whose the others are.
_PLENTY_OF_PROCESSES = 1024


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


def free_inodes(folder: Path) -> float:
    """Return how many more files the disk can hold. A file system that makes inodes as it needs them reports none."""
    figures = os.statvfs(folder)
    return figures.f_favail if figures.f_files else math.inf


def free_descriptors() -> float:
    """Return how many files a new process may open."""
    return _soft_limit(resource.RLIMIT_NOFILE)


def free_processes(groups: Path = Path("/sys/fs/cgroup")) -> float:
    """Return how many more processes and threads can be started, under `ulimit -u` and in a container."""
    free = _left_under_ulimit()
    for folder in (groups, groups / "pids"):
        with suppress(OSError, ValueError):
            limit = int((folder / "pids.max").read_text())
            free = min(free, limit - int((folder / "pids.current").read_text()))
    return free


def _left_under_ulimit() -> float:
    limit = _soft_limit(resource.RLIMIT_NPROC)
    if limit == math.inf or os.getuid() == 0:  # the limit does not bind root
        return math.inf
    at_least = limit - _count_everyones_processes()
    if at_least >= _PLENTY_OF_PROCESSES:
        return at_least
    used = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error), process.oneshot():
            if process.uids().real == os.getuid():
                # Only Linux counts threads against the limit.
                used += process.num_threads() if sys.platform == "linux" else 1
    return limit - used


def _count_everyones_processes() -> int:
    if sys.platform != "linux":
        return len(psutil.pids())
    # The fourth field is the threads that are running, a slash, and all that exist.
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])


def _soft_limit(kind: int) -> float:
    limit, _ = resource.getrlimit(kind)
    return math.inf if limit == resource.RLIM_INFINITY else limit
