"""Asking a live session to do something."""

import json
import socket
from pathlib import Path
from typing import Any

import msgspec

from ramet.supervisor.control import protocol
from ramet.supervisor.control.address import socket_address
from ramet.supervisor.errors import BadInput, Exit, RametError
from ramet.supervisor.log.store import SessionFolder


class NotRunning(RametError):
    """No supervisor answered on the session's socket."""


def call(folder: SessionFolder, request: protocol.Request, timeout: float | None = None) -> Any:
    """Send a request to the session's supervisor, and return the value of its response, or raise its error."""
    line = protocol.to_line(request)
    if len(line) > protocol.MAX_REQUEST:
        raise BadInput(f"That text is over the limit of {protocol.MAX_REQUEST >> 20} MiB. Shorten it.")
    try:
        answer = _exchange(folder.socket, line, timeout)
    except (FileNotFoundError, ConnectionError, TimeoutError):
        answer = b""
    if not answer.endswith(b"\n"):
        raise NotRunning(
            f"Session {folder.id} is not running. `ramet ps` shows how it ended, and `ramet resume` continues it."
        )
    response = msgspec.convert(json.loads(answer), protocol.Response)
    if not response.error:
        return response.value
    if response.exit == Exit.BAD_INPUT:
        raise BadInput(response.error)
    raise RametError(response.error)


def _exchange(path: Path, line: bytes, timeout: float | None) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        with socket_address(path) as address:
            connection.connect(address)
        connection.settimeout(timeout)
        connection.sendall(line)
        with connection.makefile("rb") as replies:
            return replies.readline()
