"""Another vendor's agent, as a process. The worker only carries its text: the supervisor understands it."""

from __future__ import annotations

import codecs
import os
import time

from ramet.ipc.lean import signal, suppress
from ramet.ipc.messages import ProgramInput, ProgramOutput, StartProgram
from ramet.worker.clip import ClippedOutput
from ramet.worker.pipes import SupervisorPipes
from ramet.worker.processes import CHUNK, Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_TICK_SECONDS = 1.0
_GRACE_SECONDS = 2.0  # after SIGTERM, in which it can save its conversation


class Program:
    """A process that keeps running between requests, and whose input and output the supervisor exchanges in turns."""

    def __init__(
        self, processes: Processes, supervisor: SupervisorPipes, request: StartProgram, on_tick: Callable[[], None]
    ) -> None:
        for path, content in request.files.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w") as file:
                file.write(content)
        self._processes = processes
        self._supervisor = supervisor
        self._on_tick = on_tick
        # Some follow $PWD and not their working directory.
        child = processes.spawn_piped(request.argv, {**request.env, "PWD": os.getcwd()}, own_session=True)
        self._pid = child.pid
        self._stdin: int | None = child.stdin
        self._stdout = child.stdout
        self._open = [child.stdout, child.stderr]
        self._unsent = b""
        self._closing = False
        self._code: int | None = None
        self._errors = ClippedOutput()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def talk(self, request: ProgramInput) -> ProgramOutput:
        """Send the request's text, and wait until the program prints or ends, or the supervisor interrupts."""
        self._unsent += request.text.encode(errors="replace")
        self._closing |= request.close
        while not self._supervisor.interrupted():
            ended = self._has_ended()
            if printed := self._poll(0 if ended else _TICK_SECONDS):
                return ProgramOutput(self._decoder.decode(printed), None, "")
            if ended:
                return ProgramOutput("", self._code, self._errors.text())
            self._on_tick()
        return ProgramOutput("", None, "")

    def stop(self, patience: float) -> None:
        """Close its input and wait for `patience` seconds. Then send SIGTERM, and at last SIGKILL."""
        self._unsent = b""
        self._closing = True
        if not self._ends_within(patience):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGTERM)
            if not self._ends_within(_GRACE_SECONDS):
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
        self._poll(0)
        while not self._has_ended() and (left := deadline - time.monotonic()) > 0:
            self._poll(left)
        return self._code is not None

    def _poll(self, timeout: float) -> bytes:
        """Serve the pipes that are ready, and return what came from its standard output."""
        writers = []
        if self._stdin is not None:
            if self._unsent:
                writers.append(self._stdin)
            elif self._closing:
                os.close(self._stdin)
                self._stdin = None
        printed = b""
        for fd in self._processes.poll([self._supervisor.fd, *self._open], writers, timeout):
            if fd == self._supervisor.fd:
                self._supervisor.read()
            elif fd == self._stdin:
                try:
                    self._unsent = self._unsent[os.write(fd, self._unsent) :]
                except BrokenPipeError:
                    self._unsent = b""
            elif not (data := os.read(fd, CHUNK)):
                self._open.remove(fd)
                os.close(fd)
            elif fd == self._stdout:
                printed = data
            else:
                self._errors.add(data)
        return printed
