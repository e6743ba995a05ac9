"""Keeping a child from the host's Unix sockets, which a read-only mount does not do."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_LANDLOCK_WITH_SOCKETS = 9  # the version of its interface in Linux 7.1
# From linux/landlock.h: the system call, and the flag with which it returns the version of the interface.
_CREATE_RULESET = 444
_ASK_FOR_VERSION = 1


def landlock_covers_sockets() -> bool:
    """Return whether this kernel's Landlock can refuse connections to Unix sockets."""
    try:
        import ctypes
    except ImportError:
        return False
    arguments = [ctypes.c_long(number) for number in (_CREATE_RULESET, 0, 0, _ASK_FOR_VERSION)]
    version: int = ctypes.CDLL(None).syscall(*arguments)
    return version >= _LANDLOCK_WITH_SOCKETS


class HostSocket(NamedTuple):
    """A socket's file. Its inode and time tell it from a later one at the same path."""

    path: Path
    inode: int
    changed: int

    def is_still_there(self) -> bool:
        return _socket_at(self.path) == self


def host_sockets() -> set[HostSocket]:
    """Return the host's sockets that are bound to a path right now. Without Landlock, each is masked."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    # The eighth column is the socket's name, if it has one.
    names = {row[7] for row in rows if len(row) == 8}
    found = (_socket_at(Path(os.fsdecode(name))) for name in names if name.startswith(b"/"))
    return {one for one in found if one}


def _socket_at(path: Path) -> HostSocket | None:
    with suppress(OSError):
        status = path.stat()
        if stat.S_ISSOCK(status.st_mode):
            return HostSocket(path.resolve(), status.st_ino, status.st_ctime_ns)
    return None
