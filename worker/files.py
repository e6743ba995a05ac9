"""Reading what a child may have replaced with anything: a pipe, an endless file, or folders of any depth."""

from __future__ import annotations

import errno
import os
import stat

from ramet.ipc.lean import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

MAX_GIT_BYTES = 1 << 30  # of a file in the git directory, and of what a git command prints
_PIECE = 1 << 20


def open_regular(path: str) -> BinaryIO:
    """Open a file for reading. Raise `OSError` for anything but a regular file, without waiting for it."""
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise OSError(errno.EINVAL, "Not a regular file", path)
    return open(fd, "rb")


def read_regular(path: str, limit: int = MAX_GIT_BYTES) -> bytes:
    """Return the content of a regular file. Raise `OSError` if it has more than `limit` bytes."""
    pieces: list[bytes] = []
    with open_regular(path) as file:
        # A file may grow, and one in /proc does not tell its size.
        size = os.fstat(file.fileno()).st_size
        total = 0
        while max(size, total) <= limit:
            piece = file.read(max(size - total, _PIECE))
            if not piece:
                return b"".join(pieces)
            pieces.append(piece)
            total += len(piece)
    raise OSError(errno.EFBIG, f"The file is over the limit of {limit} bytes", path)


def read_lines(path: str) -> list[str]:
    """Return the lines of a file in the git directory, or none if it does not exist."""
    try:
        return os.fsdecode(read_regular(path)).split("\n")
    except FileNotFoundError:
        return []


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield all that can be read beneath `folder`. Each folder is yielded before it is opened. No link is followed."""
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
