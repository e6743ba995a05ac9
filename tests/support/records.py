"""Records for tests that fold a session in memory."""

from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings


def first_record(**fields):
    """Return a session's first record. Whatever the test does not give is ordinary."""
    ordinary = {
        "format": e.FORMAT,
        "session": "s",
        "title": "title",
        "repository": "/repo",
        "checkout": "main",
        "base": "base",
        "dirty": False,
        "branch": "ramet/s",
        "settings": Settings(),
        "tasks": (),
    }
    return e.SessionStarted(**ordinary | fields)
