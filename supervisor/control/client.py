"""Asking a live session to do something."""

import json
import socket
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ramet.supervisor.control import protocol
from ramet.supervisor.control.address import socket_address
from ramet.supervisor.control.waiting import LOOK_SECONDS, Wait
from ramet.supervisor.errors import BadInput, Exit, RametError
from ramet.supervisor.log.store import SessionFolder

T = TypeVar("T")


class NotRunning(RametError):
    """No supervisor answered on the session's socket."""


def call(folder: SessionFolder, request: protocol.Request, timeout: float | None = None) -> Any:
    """Send a request to the session's supervisor, and return the value of its response, or raise its error.

    A supervisor that is silent for `timeout` counts as not running. Without a timeout, `Wait` says when to give up.
    """
    line = protocol.to_line(request)
    if len(line) > protocol.MAX_REQUEST:
        raise BadInput(f"That text is over the limit of {protocol.MAX_REQUEST >> 20} MiB. Shorten it.")
    try:
        answer = _exchange(folder.socket, line, Wait(folder.id, timeout))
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


def queued_work(folder: SessionFolder, timeout: float) -> protocol.QueuedWork:
    """Return what is in the session's merge queues. That is nothing if its supervisor is gone, or too old to say."""
    try:
        return msgspec.convert(call(folder, protocol.QueueStatus(), timeout), protocol.QueuedWork)
    except RametError:
        return protocol.QueuedWork()


def _exchange(path: Path, line: bytes, wait: Wait) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(LOOK_SECONDS)
        with socket_address(path) as address:
            _patiently(partial(connection.connect, address), wait)
        wait.connected(connection)
        unsent = memoryview(line)
        while unsent:
            unsent = unsent[_patiently(partial(connection.send, unsent), wait) :]
        wait.sent = True
        answer = bytearray()
        while not answer.endswith(b"\n") and (data := _patiently(partial(connection.recv, 1 << 16), wait)):
            answer += data
        return bytes(answer)


def _patiently(step: Callable[[], T], wait: Wait) -> T:
    """Try a step on the socket until it is done, or `wait` gives up."""
    while True:
        try:
            return step()
        except BlockingIOError:
            # The supervisor's queue of connections is full.
            time.sleep(LOOK_SECONDS)
        except TimeoutError:
            pass
        wait.go_on()
