"""Reading what a git process prints, within a limit on its time."""

import io
import os
import selectors
import time
from typing import Any

_MAX_ERRORS = 64 << 10


class Output(io.RawIOBase):
    """What a git process prints. Reading it also takes in the process's errors, so that neither pipe can fill up."""

    def __init__(self, process: Any, seconds: float) -> None:
        self.errors = b""  # only their end, if they are long
        self._seconds_left = seconds
        self._out = process.stdout.fileno()
        self._pipes = selectors.PollSelector()
        self._pipes.register(self._out, selectors.EVENT_READ)
        self._pipes.register(process.stderr.fileno(), selectors.EVENT_READ)

    @property
    def has_ended(self) -> bool:
        return not self._pipes.get_map()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.has_ended:
            for pipe in self._wait():
                if pipe.fd == self._out:
                    if length := os.readv(pipe.fd, [buffer]):
                        return length
                elif more := os.read(pipe.fd, _MAX_ERRORS):
                    self.errors = (self.errors + more)[-_MAX_ERRORS:]
                    continue
                self._pipes.unregister(pipe.fd)
        return 0

    def _wait(self) -> list[selectors.SelectorKey]:
        """Return the pipes that become ready within a second. Raise `TimeoutError` once git's time is used up."""
        if self._seconds_left <= 0:
            raise TimeoutError
        began = time.monotonic()
        ready = self._pipes.select(1)
        # Git is not to blame for a slow reader, nor for the time in which Ramet was stopped, as by Ctrl-Z.
        self._seconds_left -= min(time.monotonic() - began, 1)
        return [pipe for pipe, _ in ready]


class Answers(Output):
    """What a long-lived git process prints. To end without an answer is a failure, whatever the exit code says."""

    def readinto(self, buffer: Any) -> int:
        length = super().readinto(buffer)
        if not length:
            raise EOFError
        return length
