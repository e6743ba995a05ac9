"""From the current folder and `--session` to a repository and a session."""

from pathlib import Path
from typing import TYPE_CHECKING

from ramet.supervisor.errors import BadInput

if TYPE_CHECKING:
    from ramet.supervisor.client.blocking import BlockingClient
    from ramet.supervisor.git.repository import Repository
    from ramet.supervisor.log.store import SessionFolder


def current_repository() -> "Repository":
    from ramet.supervisor.git.plain import repository_or_folder

    return repository_or_folder(current_folder())


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Go to your repository.") from None


def chosen_session(prefix: str | None) -> "SessionFolder":
    from ramet.supervisor.client.lookup import locate

    return locate(current_folder(), prefix)


def repository_of(folder: "SessionFolder") -> "Repository":
    from ramet.supervisor.client.lookup import home_of

    return home_of(folder)


def chosen_client(prefix: str | None) -> "BlockingClient":
    from ramet.supervisor.client.blocking import BlockingClient

    return BlockingClient.attach(prefix, current_folder())


def session_in_git(prefix: str | None) -> "SessionFolder":
    folder = chosen_session(prefix)
    if (start := folder.read().start).in_place:
        raise BadInput(f"Session {folder.id} ran outside git, so it has no commits. Its work is in {start.repository}.")
    return folder
