"""Finding a session from a folder, and a session's repository."""

from contextlib import suppress
from pathlib import Path

from ramet.supervisor.client.checkouts import open_checkout
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.plain import PlainFolder
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.ownership import moved_to
from ramet.supervisor.log.store import SessionFolder, find_session

_CURE = "Put the checkout back there. If the repository was moved, run this in its new place."


def locate(inside: Path, prefix: str | None) -> SessionFolder:
    """Return the session whose id starts with `prefix`, or else the latest, of the repository that holds `inside`.

    Outside a repository, a prefix is looked for among the sessions of every repository.
    """
    if not prefix:
        return find_session(open_checkout(inside).common, None)
    try:
        repo = open_checkout(inside)
    except BadInput:
        return find_session(None, prefix)
    return find_session(None if repo.in_place else repo.common, prefix)


def repository_of(folder: SessionFolder) -> Repository:
    """Return the checkout in which the session runs, whose dependency folders its children use."""
    session = folder.read()
    root = Path(session.repository)
    if git_folder := moved_to(folder.path):
        return _checkout_after_move(folder, root, git_folder)
    if not root.is_dir():
        raise BadInput(f"Session {folder.id} began in {root}, which no longer exists. {_CURE}")
    return PlainFolder(root) if session.start.in_place else Repository(root)


def _checkout_after_move(folder: SessionFolder, last_root: Path, git_folder: Path) -> Repository:
    """Return the checkout in which the session last ran if it is still the repository's, or else the main one."""
    for place in (last_root, git_folder.parent, git_folder):
        with suppress(BadInput, OSError):
            repo = Repository(place)
            if repo.common == git_folder:
                return repo
    raise BadInput(f"Session {folder.id} belongs to {git_folder}, which has no checkout there any more. {_CURE}")


def require_commits(folder: SessionFolder) -> Session:
    """Return the session's state, or refuse a session that ran outside git."""
    session = folder.read()
    if session.start.in_place:
        place = session.start.repository
        raise BadInput(f"Session {folder.id} ran outside git, so it has no commits. Its work is in {place}.")
    return session


def require_stored(repo: Repository, session: Session, commit: str | None) -> None:
    """Refuse to go on with a commit of the session's, if git has pruned it and the log does not know that yet."""
    if commit and not repo.resolve(commit):
        resume = f"ramet resume --retry --session {session.id}"
        raise RametError(
            f"Work of session {session.id} is gone: its refs were deleted, and git has pruned it since. "
            f"`{resume}` has it done again."
        )
