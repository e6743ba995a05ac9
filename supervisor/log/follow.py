"""Following the log of a session, which another process may still be writing."""

import time
from collections.abc import Iterator

from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task

POLL_SECONDS = 0.05


class Follower:
    """A reader of one session's log, together with the state that is folded from what it has read."""

    def __init__(self, folder: SessionFolder) -> None:
        self.folder = folder
        self.session: Session | None = None  # None until the first record has been read
        self.live = False  # whether the session had a supervisor just before the last poll
        self._reader = folder.reader()

    def poll(self) -> Iterator[tuple[Entry[e.Event], Task | None]]:
        """Return the new entries, each with the task that it concerns.

        An entry is read and folded when the iterator reaches it, so `session` is then the state just after that entry.
        If `live` is false and the iterator is used up, nothing more will come unless the session is resumed.
        """
        # This is asked first, so that the last records of a session that is just ending are not missed.
        self.live = self.folder.is_live()
        return self._fold_new_entries()

    def catch_up(self) -> Session:
        """Fold all that is new, and return the state. An empty log is an error."""
        for _ in self.poll():
            pass
        return self.require_session()

    def require_session(self) -> Session:
        """Return the state as far as it has been read. An empty log is an error."""
        if self.session is None:
            raise self.folder.empty_log_error()
        return self.session

    def _fold_new_entries(self) -> Iterator[tuple[Entry[e.Event], Task | None]]:
        with self._reader.reporting_illegal_records():
            for entry in self._reader.new_entries():
                if self.session is None:
                    self.session = begin(entry)
                    yield entry, None
                else:
                    yield entry, apply(self.session, entry)


def follow(folder: SessionFolder) -> Iterator[tuple[Session, bool]]:
    """Yield the state and whether the session is live, again and again until it is not."""
    follower = Follower(folder)
    while True:
        session = follower.catch_up()
        yield session, follower.live
        if not follower.live:
            return
        time.sleep(POLL_SECONDS)
