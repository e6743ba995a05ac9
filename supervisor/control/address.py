"""An address for a Unix socket whose path may be longer than an address can be."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

# An address holds 104 bytes on macOS, and 108 on Linux.
_MAX_ADDRESS_BYTES = 100


def socket_address(path: Path) -> AbstractContextManager[str]:
    """Return a context that gives an address for `path`, to bind or connect to within that context.

    A long path is reached through a short name for its folder. The working directory is left alone, since it belongs
    to the whole process, which may be a user's script with threads of its own.
    """
    if len(os.fsencode(path)) < _MAX_ADDRESS_BYTES:
        return nullcontext(str(path))
    if sys.platform == "linux":
        return through_descriptor(path)
    return through_symlink(path)


@contextmanager
def through_descriptor(path: Path) -> Iterator[str]:
    """Name the folder by an open descriptor. This needs Linux's /proc, and writes nothing, so a full disk is fine."""
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


@contextmanager
def through_symlink(path: Path) -> Iterator[str]:
    """Name the folder by a symbolic link, in a temporary folder that only this user can enter."""
    import tempfile

    # $TMPDIR may itself be too long.
    with tempfile.TemporaryDirectory(prefix="ramet-", dir="/tmp") as private:
        link = Path(private, "session")
        link.symlink_to(path.parent.absolute())
        yield str(link / path.name)
