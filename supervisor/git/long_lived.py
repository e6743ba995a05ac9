"""Git processes that stay to answer one request after another, since most of a short command's cost is its start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct

_MAX_IDLE = 2  # for each command
# Git keeps in memory each object that it has read, and holds on to packs that have been deleted.
_MAX_REQUESTS = 256


class LongLived(Struct, eq=False):
    """A git process that reads requests from its standard input. It ends when that is closed, even by a crash."""

    command: tuple[str, ...]
    started: Any  # GitPython's handle, which ends the process when it is collected
    requests: int = 0

    def send(self, request: bytes) -> None:
        with suppress(BrokenPipeError):  # git has died, and its errors say why
            self.started.proc.stdin.write(request)
            self.started.proc.stdin.flush()

    def close(self) -> None:
        """Let the process end, and wait until it has."""
        with suppress(BrokenPipeError), self.started.proc:
            pass


class IdleProcesses:
    """The processes that wait for a request. A thread takes one for itself, so a slow request holds up no other."""

    def __init__(self) -> None:
        self._are_kept = False
        self._idle: list[LongLived] = []
        self._lock = threading.Lock()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep processes during the block, and end them after it."""
        self._are_kept = True
        try:
            yield
        finally:
            with self._lock:
                self._are_kept = False
                idle, self._idle = self._idle, []
            for process in idle:
                process.close()

    def take(self, command: tuple[str, ...]) -> LongLived | None:
        """Return a living process that runs this command, if one is idle."""
        with self._lock:
            for process in [process for process in self._idle if process.command == command]:
                self._idle.remove(process)
                if process.started.proc.poll() is None:
                    return process
                process.close()
        return None

    def put_back(self, process: LongLived) -> None:
        """Keep a process that has answered its request, or end it if it is not needed."""
        process.requests += 1
        with self._lock:
            alike = sum(other.command == process.command for other in self._idle)
            if self._are_kept and alike < _MAX_IDLE and process.requests < _MAX_REQUESTS:
                self._idle.append(process)
                return
        process.close()
