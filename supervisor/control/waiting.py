"""Waiting for a supervisor that does not answer at once: saying so, and knowing when to give up."""

import socket
import struct
import sys
import time
from contextlib import suppress

from ramet.supervisor.errors import RametError

LOOK_SECONDS = 1
_STOPPED_SECONDS = 10
_SLOW_SECONDS = 10
# A supervisor that is running gives up on a request after five minutes.
_SILENT_SECONDS = 330
# From sys/un.h on macOS.
_SOL_LOCAL = 0
_LOCAL_PEERPID = 2


class NotAnswering(RametError):
    """The supervisor is alive, so nothing may act in its place, but it gave no answer."""


class Wait:
    """The wait for the answer to one request."""

    def __init__(self, session: str, timeout: float | None) -> None:
        self._session = session
        self._timeout = timeout
        self._began = self._last_seen_running = time.monotonic()
        self._said: set[str] = set()
        self._pid: int | None = None
        self.sent = False

    def connected(self, connection: socket.socket) -> None:
        """Learn the supervisor's process id. The kernel has none to give if it is in another container."""
        with suppress(OSError):
            if sys.platform == "linux":
                credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
                self._pid = struct.unpack("3i", credentials)[0]
            else:
                self._pid = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)

    def go_on(self) -> None:
        """Return if it is worth waiting longer. Raise TimeoutError after the caller's timeout, or `NotAnswering`."""
        now = time.monotonic()
        supervisor = f"The supervisor of session {self._session}"
        if self._pid:
            supervisor += f", process {self._pid},"
        if self._is_stopped():
            problem = f"{supervisor} is stopped. Continue it with `fg` in its terminal, or `kill -CONT {self._pid}`."
            self._say_once(problem)
            is_over = now - self._last_seen_running >= _STOPPED_SECONDS
        else:
            self._last_seen_running = now
            problem = f"{supervisor} does not answer. If it is stopped, continue it. Else kill it and `ramet resume`."
            if now - self._began >= _SLOW_SECONDS:
                self._say_once(f"{supervisor} has not answered yet. If it is stopped, continue it with `fg`.")
            is_over = now - self._began >= _SILENT_SECONDS
        if self._timeout is not None and now - self._began >= self._timeout:
            raise TimeoutError
        if is_over:
            fate = "The request was sent, and may still be carried out." if self.sent else "Nothing was done."
            raise NotAnswering(f"{problem} {fate}")

    def _is_stopped(self) -> bool:
        import psutil

        with suppress(psutil.Error):
            if self._pid:
                return psutil.Process(self._pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        return False

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            print(f"ramet: {text} Waiting.", file=sys.stderr, flush=True)
