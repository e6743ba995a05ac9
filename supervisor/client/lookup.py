"""From a folder to a session, and from a session to its repository."""

from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.plain import PlainFolder, repository_or_folder
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder, find_session


def locate(inside: Path, prefix: str | None) -> SessionFolder:
    """Given an id, this also works outside the repository."""
    try:
        repo = repository_or_folder(inside)
        common = None if prefix and repo.in_place else repo.common
    except BadInput:
        if not prefix:
            raise
        common = None
    return find_session(common, prefix)


def home_of(folder: SessionFolder) -> Repository:
    """The checkout in which the session began, whose dependency folders its children use."""
    session = folder.read()
    root = Path(session.repository)
    if not root.is_dir():
        raise BadInput(f"Session {folder.id} began in {root}, which no longer exists. Put the checkout back there.")
    return PlainFolder(root) if session.start.in_place else Repository(root)
