"""Files that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

_MAX_BYTES_IN_MEMORY = 1 << 20


def replace_file(path: Path, data: bytes) -> None:
    """Write a file in one step, so that a reader or a crash finds either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft")
    with os.fdopen(handle, "wb") as file:
        file.write(data)
    os.replace(draft, path)


def appending(path: Path) -> TextIO:
    """Open a file for appending, and create it if it does not exist."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a")


@contextmanager
def as_file(data: bytes) -> Iterator[BinaryIO]:
    """Yield a temporary file that holds `data`, as a program's standard input. Unlike a pipe, it never blocks."""
    with _nameless_file(len(data)) as file:
        file.write(data)
        file.seek(0)
        yield file


def _nameless_file(size: int) -> BinaryIO:
    """Return an empty file for `size` bytes. One in memory is much cheaper to make, where the system has such files."""
    if size <= _MAX_BYTES_IN_MEMORY and hasattr(os, "memfd_create"):
        with suppress(OSError):
            return open(os.memfd_create("ramet"), "w+b")
    return cast(BinaryIO, tempfile.TemporaryFile())
