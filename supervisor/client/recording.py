"""Logging a delivery, whether or not its session is running."""

import time
from contextlib import ExitStack, closing, suppress

import trio

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.writer import Writer

_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 0.05


def record_delivery(folder: SessionFolder, made: e.DeliveryMade) -> None:
    """Return once the record is on disk. A session that is starting or stopping is given time to do so."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _record_if_stopped(folder, made):
        with suppress(NotRunning):
            call(folder, protocol.RecordDelivery(made))
            return
        if time.monotonic() > deadline:
            raise RametError(
                f"Nothing was changed: session {folder.id} does not answer. Try again when it has stopped."
            )
        time.sleep(_RETRY_SECONDS)


def _record_if_stopped(folder: SessionFolder, made: e.DeliveryMade) -> bool:
    """Append the record, unless a supervisor has the log. No supervisor is needed, since nothing follows from it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.locked())
        except BadInput:
            return False
        reader = folder.reader()
        session = folder.read(reader)
        writer = stack.enter_context(closing(Writer(reader)))
        trio.run(Journal(writer, session).record, made)
    return True
