"""Another vendor's agent, as a process. The worker only carries its text: the supervisor understands it."""

from __future__ import annotations

import codecs
import os
import time

from ramet.ipc.lean import signal, suppress
from ramet.ipc.messages import Heard, StartProgram, Talk
from ramet.worker.clip import Clip
from ramet.worker.pipes import Link
from ramet.worker.processes import CHUNK, Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_TICK = 1.0
_GRACE = 2.0  # after SIGTERM, in which it can save its conversation


class Program:
    def __init__(self, processes: Processes, link: Link, request: StartProgram, meanwhile: Callable[[], None]) -> None:
        for path, content in request.files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w") as file:
                file.write(content)
        self._processes = processes
        self._link = link
        self._meanwhile = meanwhile
        (their_in, feed), (self._out, their_out), (self._err, their_err) = os.pipe(), os.pipe(), os.pipe()
        os.set_blocking(feed, False)
        try:
            fds = {0: their_in, 1: their_out, 2: their_err}
            # Some follow $PWD and not their working directory.
            self._pid = processes.spawn(request.argv, {**request.env, "PWD": os.getcwd()}, fds, own_session=True)
        finally:
            for fd in (their_in, their_out, their_err):
                os.close(fd)
        self._feed: int | None = feed
        self._open = [self._out, self._err]
        self._unsent = b""
        self._closing = False
        self._code: int | None = None
        self._errors = Clip()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def talk(self, request: Talk) -> Heard:
        self._unsent += request.text.encode(errors="replace")
        self._closing |= request.close
        while not self._link.interrupted():
            ended = self._has_ended()
            if printed := self._pump(0 if ended else _TICK):
                return Heard(self._decoder.decode(printed), None, "")
            if ended:
                return Heard("", self._code, self._errors.text())
            self._meanwhile()
        return Heard("", None, "")

    def stop(self, patience: float) -> None:
        self._unsent, self._closing = b"", True
        if not self._ends_within(patience):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGTERM)
            if not self._ends_within(_GRACE):
                self._processes.kill_command(self._pid)
                self._processes.wait(self._pid)
        for fd in self._open:
            self._processes.discard_output(fd)

    def _has_ended(self) -> bool:
        if self._code is None:
            self._code = self._processes.exit_code(self._pid)
        return self._code is not None

    def _ends_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        self._pump(0)
        while not self._has_ended() and (left := deadline - time.monotonic()) > 0:
            self._pump(left)
        return self._code is not None

    def _pump(self, timeout: float) -> bytes:
        """Returns what came from its standard output."""
        if self._feed is not None and self._closing and not self._unsent:
            os.close(self._feed)
            self._feed = None
        printed, writers = b"", [self._feed] if self._feed is not None and self._unsent else []
        for fd in self._processes.pump([self._link.fd, *self._open], writers, timeout):
            if fd == self._link.fd:
                self._link.read()
            elif fd == self._feed:
                try:
                    self._unsent = self._unsent[os.write(fd, self._unsent) :]
                except BrokenPipeError:
                    self._unsent = b""
            elif not (data := os.read(fd, CHUNK)):
                self._open.remove(fd)
                os.close(fd)
            elif fd == self._out:
                printed = data
            else:
                self._errors.add(data)
        return printed
