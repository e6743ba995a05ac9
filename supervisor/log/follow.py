"""Watching a session from another process."""

import time
from collections.abc import Iterator

from ramet.supervisor.log.fold import apply
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder

POLL_SECONDS = 0.05


def follow(folder: SessionFolder) -> Iterator[tuple[Session, bool]]:
    """The state and whether the session is live, again and again until it is not."""
    reader = folder.reader()
    session = folder.read(reader)
    while True:
        # Asked first, so that the last records of a session that is just ending are not missed.
        live = folder.is_live()
        for entry in reader.new_entries():
            apply(session, entry)
        yield session, live
        if not live:
            return
        time.sleep(POLL_SECONDS)
