"""Exporting a session."""

from ramet.supervisor.client.lookup import repository_of
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views.export import export


def export_session(folder: SessionFolder, *, redacted: bool) -> str:
    """Return the whole session as one JSON document. This works even if its checkout is gone."""
    try:
        repo = repository_of(folder)
    except BadInput:
        repo = None
    return export(folder, repo, redacted=redacted)
