"""Keeping a child from the host's Unix sockets, which a read-only mount does not do."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_LANDLOCK_WITH_SOCKETS = 9  # the version of its interface in Linux 7.1


def landlock_covers_sockets() -> bool:
    try:
        import ctypes
    except ImportError:
        return False
    version: int = ctypes.CDLL(None).syscall(*map(ctypes.c_long, (444, 0, 0, 1)))
    return version >= _LANDLOCK_WITH_SOCKETS


def host_sockets() -> set[Path]:
    """Those that are bound to a path right now. Without Landlock, each is masked."""
    with open("/proc/net/unix", "rb") as table:
        names = {fields[7] for line in table if len(fields := line.rstrip(b"\n").split(None, 7)) == 8}
    found = set()
    for name in names:
        with suppress(OSError):
            if name.startswith(b"/") and stat.S_ISSOCK(os.stat(name).st_mode):
                found.add(Path(os.fsdecode(name)).resolve())
    return found
