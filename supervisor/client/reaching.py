"""Sending a request to a session that may be running, starting, stopping or stopped."""

import time
from typing import Any

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.log.store import SessionFolder

_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 0.05


def call_patiently(folder: SessionFolder, request: protocol.Request) -> Any:
    """Return the session's answer, or raise `NotRunning`. One that is starting or stopping is given time to do so."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while folder.is_live() and time.monotonic() < deadline:
        try:
            return call(folder, request)
        except NotRunning:
            time.sleep(_RETRY_SECONDS)
    raise NotRunning(f"Session {folder.id} is not running.")
