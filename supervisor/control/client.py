"""Asking a live session to do something."""

import json
import socket
from typing import Any

import msgspec

from ramet.supervisor.control import protocol
from ramet.supervisor.errors import BadInput, Exit, RametError
from ramet.supervisor.log.store import SessionFolder


class NotRunning(RametError):
    pass


def call(folder: SessionFolder, request: protocol.Request, timeout: float | None = None) -> Any:
    line = protocol.to_line(request)
    if len(line) > protocol.MAX_REQUEST:
        raise BadInput(f"That text is over the limit of {protocol.MAX_REQUEST >> 20} MiB. Shorten it.")
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            with protocol.address(folder.socket) as address:
                connection.connect(address)
            connection.settimeout(timeout)
            connection.sendall(line)
            with connection.makefile("rb") as replies:
                answer = replies.readline()
    except (FileNotFoundError, ConnectionError, TimeoutError):
        answer = b""
    if not answer.endswith(b"\n"):
        raise NotRunning(
            f"Session {folder.id} is not running. `ramet ps` shows how it ended, and `ramet resume` continues it."
        )
    response = msgspec.convert(json.loads(answer), protocol.Response)
    if response.error:
        raise (BadInput if response.exit == Exit.BAD_INPUT else RametError)(response.error)
    return response.value
