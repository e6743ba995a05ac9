"""Finding roles. The project's come before the user's, and Ramet's own folder before Claude Code's."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct, field

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.roles.reading import RoleFile, read_role
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.text import did_you_mean, listing, one_line

_PROJECT_FOLDERS = (".ramet/roles", ".claude/agents")
_MAX_ENTRIES = 2000  # files and folders, below each folder of roles
_MAX_NAMED = 200


class RoleLibrary(Struct):
    """The roles that were found, by name in lower case, and the files that could not be read as one."""

    roles: dict[str, RoleFile] = field(default_factory=dict)
    broken: dict[Path, str] = field(default_factory=dict)  # what is wrong, by path

    def add(self, folder: Path, level: str, *, within: Path | None = None) -> None:
        """Add the roles in a folder and in those below it. Of two roles with one name, the first stays.

        With `within`, a link must not lead out of that folder.
        """
        paths = list(islice(_walk(folder), _MAX_ENTRIES + 1))
        if len(paths) > _MAX_ENTRIES:
            self.broken[folder] = f"{folder} has over {_MAX_ENTRIES:,} entries, and the rest are not read. Remove some."
        for path in paths[:_MAX_ENTRIES]:
            if path.suffix.lower() != ".md":
                continue
            if within and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(within)):
                self.broken[path] = f"{path} is a link that leads out of {within}. Put the file itself there."
                continue
            try:
                file = read_role(path, level)
            except BadInput as error:
                # Collections of roles come with such a file.
                if path.name.lower() != "readme.md":
                    self.broken[path] = str(error)
            else:
                self.roles.setdefault(file.role.name.lower(), file)

    def find(self, name: str) -> RoleFile:
        """Return the role of this name, or raise `BadInput` with the reason why there is none."""
        key = name.strip().replace(" ", "-").lower()
        if key in self.roles:
            return self.roles[key]
        for path, reason in self.broken.items():
            if path.stem.lower() == key:
                raise BadInput(reason)
        names = [file.role.name for file in self.roles.values()]
        if names:
            hint = f"{did_you_mean(name, names)} The roles are: {listing(names, _MAX_NAMED)}."
        else:
            hint = f" Neither {' nor '.join(_PROJECT_FOLDERS)} holds any."
        raise BadInput(f'There is no role "{one_line(name)}".{hint}')


def discover_roles(root: Path | None, *, in_place: bool = False) -> RoleLibrary:
    """Find the roles of the project at `root` if there is one, and the user's.

    `in_place`, children write in `root` itself, so a link there must not bring in a file that is hidden from them.
    """
    library = RoleLibrary()
    if root:
        for name in _PROJECT_FOLDERS:
            library.add(root / name, "project", within=root if in_place else None)
    library.add(user_file("roles"), "user")
    library.add(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "agents"), "user")
    return library


def linked_role_paths(root: Path) -> list[str]:
    """Return the places in the checkout to which the project's roles, or their folders, are linked."""
    places = []
    for name in _PROJECT_FOLDERS:
        for path in (root / name, *islice(_walk(root / name), _MAX_ENTRIES)):
            target = Path(os.path.realpath(path))
            if target != path and root in target.parents:
                places.append(str(target.relative_to(root)))
    return places


def _walk(top: Path) -> Iterator[Path]:
    """Yield all that is not hidden below a folder, the nearest first. Links are followed, to each folder once."""
    pending = deque([top])
    visited = set()
    while pending:
        folder = pending.popleft()
        real = os.path.realpath(folder)
        if real in visited:
            continue
        visited.add(real)
        names = []
        with suppress(OSError), os.scandir(folder) as entries:
            names = sorted(entry.name for entry in islice(entries, _MAX_ENTRIES + 1))
        for name in names:
            if name.startswith("."):
                continue
            yield folder / name
            if os.path.isdir(folder / name):
                pending.append(folder / name)
