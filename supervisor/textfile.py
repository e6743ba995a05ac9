"""Reading a text file as editors and spreadsheets really save it."""

import json
import os
import re
import select
import stat
import time
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.errors import BadInput

MAX_BYTES = 64 << 20
_WAIT_SECONDS = 2
_CHUNK_BYTES = 1 << 20


def decode(data: bytes, *, errors: str = "strict") -> str:
    """Return the text of UTF-8, UTF-16 or UTF-32 bytes, without its byte order mark.

    `errors` is as in `bytes.decode`, so bytes in any other encoding raise UnicodeDecodeError by default.
    """
    return data.decode(json.detect_encoding(data), errors)


def read_start(path: Path, count: int, *, wait: float = _WAIT_SECONDS) -> bytes:
    """Return up to `count` bytes of a file. Raise BadInput if it cannot be read, or is still awaited after `wait` s."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            return _read(descriptor, count, wait)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None


def _read(descriptor: int, count: int, wait: float) -> bytes:
    waiter = select.poll()
    waiter.register(descriptor, select.POLLIN)
    status = os.fstat(descriptor)
    # A named pipe reads as empty until its writer has opened it.
    awaits_writer = stat.S_ISFIFO(status.st_mode) and not waiter.poll(_WAIT_SECONDS * 1000)
    deadline = time.monotonic() + wait
    data = bytearray()
    while len(data) < count:
        with suppress(BlockingIOError):
            chunk = os.read(descriptor, min(count - len(data), _CHUNK_BYTES))
            if not chunk and awaits_writer:
                raise OSError(0, "it is a pipe to which nothing writes")
            if not chunk:
                break
            data += chunk
            if stat.S_ISREG(status.st_mode):
                continue
        awaits_writer = False
        left = deadline - time.monotonic()
        if left <= 0 or not waiter.poll(left * 1000):
            raise OSError(0, f"it is a pipe or a device, and did not end in {wait:g} s")
    return bytes(data)


def read_text(path: Path, *, max_bytes: int = MAX_BYTES, wait: float = _WAIT_SECONDS) -> str:
    """Return a file's text, with each line ending as a line feed. Raise BadInput if it cannot be read."""
    data = read_start(path, max_bytes + 1, wait=wait)
    if len(data) > max_bytes:
        raise BadInput(f"{path}: the file is over the limit of {max_bytes >> 20} MiB. Split it.")
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not valid UTF-8. Save the file as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)
