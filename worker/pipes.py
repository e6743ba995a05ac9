"""The worker's end of the pipes."""

import os

from ramet.ipc.frames import Decoder, encode
from ramet.ipc.messages import Interrupt, OpenShell, Reply, Request
from ramet.worker.processes import CHUNK, Processes


class SupervisorPipes:
    """The pipes on which requests come in and replies go out.

    When they close, SystemExit is raised: the supervisor is gone, and the worker must not outlive it.
    """

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._decoder = Decoder(Request)
        # The copies are closed on exec, so no command inherits the pipes.
        self.fd = os.dup(0)
        self._out = os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        os.close(null)

    def send(self, reply: Reply) -> None:
        data = memoryview(encode(reply))
        try:
            while data:
                data = data[os.write(self._out, data) :]
        except BrokenPipeError:
            raise SystemExit from None

    def receive(self) -> Request:
        """Wait for the next request."""
        while (request := self._next()) is None:
            if self._processes.poll([self.fd]):
                self.read()
        return request

    def read(self) -> None:
        """Take in the bytes that are ready."""
        data = os.read(self.fd, CHUNK)
        if not data:
            raise SystemExit
        self._decoder.feed(data)

    def interrupted(self) -> bool:
        """Return whether an interrupt has arrived. No other request is sent while one is open."""
        return isinstance(self._next(), Interrupt)

    def _next(self) -> Request | None:
        """Return the next request that has arrived. The user's shell is opened here, since it may come at any time."""
        request: Request | None = self._decoder.next()
        while isinstance(request, OpenShell):
            from ramet.worker.user_shell import open_shell

            open_shell(request, self._processes.locate("bash", os.environ))
            request = self._decoder.next()
        return request
