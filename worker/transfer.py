"""Carrying files between the supervisor and the sandbox: what a test runner needs, and the reports that it leaves."""

import os
from binascii import b2a_base64
from collections.abc import Iterator
from fnmatch import fnmatchcase

from ramet.ipc import messages as m
from ramet.worker.files import read_regular
from ramet.worker.pipes import SupervisorPipes

_PIECE = 1 << 20


def write_files(request: m.WriteFiles) -> m.Done:
    """Write the files of the request. None may exist yet, since a pipe in its place would hold the worker."""
    for path, text in request.files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(text.encode(errors="surrogateescape"))
    return m.Done()


def send_files(request: m.ReadFiles, supervisor: SupervisorPipes) -> m.Done:
    """Send the files that the request names. Raise `OSError` or `ValueError` unless all of them can be sent."""
    paths = sorted({path for pattern in request.patterns for path in _expand(pattern)})
    if request.written_since:
        since = os.stat(request.written_since).st_mtime_ns
        paths = [path for path in paths if _written_at(path) >= since]
    if len(paths) > m.MAX_READ_FILES:
        raise ValueError(f"more than {m.MAX_READ_FILES} files match")
    room = m.MAX_READ
    for path in paths:
        content = read_regular(path, room)
        room -= len(content)
        for start in range(0, max(len(content), 1), _PIECE):
            supervisor.send(m.FileChunk(path, b2a_base64(content[start : start + _PIECE]).decode()))
    return m.Done()


def _written_at(path: str) -> int:
    # A modification time can be set to any date, and a change of mode renews the other time.
    status = os.stat(path)
    return min(status.st_mtime_ns, status.st_ctime_ns)


def _expand(pattern: str) -> list[str]:
    """Return what matches a glob, apart from folders. Unlike in the `glob` module, `**` follows no link."""
    paths = ["/" if pattern.startswith("/") else ""]
    for part in pattern.split("/"):
        paths = [found for folder in paths for found in _step(folder, part)]
    return [path for path in paths if os.path.exists(path) and not os.path.isdir(path or ".")]


def _step(folder: str, part: str) -> Iterator[str]:
    if part == "**":
        pending = [folder]
        while pending:
            current = pending.pop()
            yield current
            pending += [path for path in _step(current, "*") if os.path.isdir(path) and not os.path.islink(path)]
    elif any(sign in part for sign in "*?["):
        for name in _names_in(folder):
            if fnmatchcase(name, part) and (part.startswith(".") or not name.startswith(".")):
                yield os.path.join(folder, name)
    else:
        yield os.path.join(folder, part)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except OSError:
        return []
