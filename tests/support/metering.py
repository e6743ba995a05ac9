"""A session with one running attempt, for tests that make model calls without a supervisor."""

from ramet.supervisor.log import events as e
from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.records import Reader
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.models.budget import Budget
from ramet.supervisor.models.metering import Meter
from ramet.supervisor.settings.schema import Settings, TaskSpec


def start_journal(path, **settings):
    start = e.SessionStarted(
        format=e.FORMAT,
        session="s",
        title="title",
        repository="/repo",
        checkout=None,
        base="base",
        dirty=False,
        branch="branch",
        settings=Settings(**settings),
        tasks=(e.TaskAdded(TaskSpec(id="a", prompt="Work")),),
    )
    journal = Journal.start(Writer(_reader(path)), start)
    journal.append(e.AttemptStarted(attempt=1, task="a", base="base", start="base"))
    return journal


def meter_for(journal, limiter_for):
    return Meter(journal, journal.state.attempts[1], Budget(journal.state), limiter_for)


def bills(path):
    """Return the calls that the session's log has counted."""
    return [entry.event for entry in _reader(path).new_entries() if isinstance(entry.event, e.TokensUsed)]


def _reader(path):
    return Reader(path, e.Event, Blobs(path.parent / "blobs"))
