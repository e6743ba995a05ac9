"""The folders of the checkout that hold installed dependencies."""

from pathlib import Path

from ramet.supervisor.git.checkout import dependency_folders
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings

_NAMES = (
    *Settings().dependencies,
    "env",
    ".env",
    "vendor",
    ".bundle",
    "deps",
    "Pods",
    ".pixi",
    "__pypackages__",
    ".yarn",
)


def installed_folders(repo: Repository) -> list[str]:
    """Return the dependency folders that are installed in the checkout."""
    if repo.in_place:
        return []
    folders = []
    for folder in dependency_folders(repo, _NAMES):
        # A folder with such a name may hold secrets instead.
        is_doubtful = Path(folder).name in ("env", ".env")
        if not is_doubtful or is_virtual_environment(repo.root / folder):
            folders.append(folder)
    return folders


def names_to_lend(folders: list[str]) -> tuple[str, ...]:
    """Return the value of the setting `dependencies` that covers these folders."""
    names = [Path(folder).name for folder in folders]
    return tuple(dict.fromkeys([*names, *Settings().dependencies]))


def is_virtual_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists()
