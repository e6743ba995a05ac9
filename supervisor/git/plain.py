"""Working in a folder that is not in a git repository."""

import os
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import NoRepository, Repository
from ramet.supervisor.home import ramet_home, sessions_of


class PlainFolder(Repository):
    """A folder outside git. Its sessions keep their refs in an empty repository in Ramet's own state."""

    in_place = True

    def __init__(self, folder: Path) -> None:
        self.root = folder.resolve()
        self.common = ramet_home() / "folders" / sessions_of(self.root).name
        self.git = Git(self.common)

    def establish(self) -> str:
        """Create the empty repository if need be, and return its one commit, which stands for the folder."""
        if Path.home().resolve().is_relative_to(self.root) or ramet_home().is_relative_to(self.root):
            raise BadInput(
                f"{self.root} is not in a git repository, and it holds your home folder or Ramet's state, which "
                "children may not write to. Go to a project's folder."
            )
        self.common.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--bare", "--template=")
        commit = self.resolve("refs/ramet/folder")
        if not commit:
            empty_tree = self.git("mktree", stdin=b"").text
            commit = self.commit(empty_tree, [], "A folder outside git")
            self.set_refs({"refs/ramet/folder": commit})
        return commit

    def paths(self, commit: str) -> list[str]:
        """Return the files that are in the folder at present, and its folders with a final slash."""
        paths = []
        for parent, folders, files in os.walk(self.root):
            relative = Path(parent).relative_to(self.root)
            paths += [f"{relative / name}/" for name in folders]
            paths += [str(relative / name) for name in files]
        return sorted(paths)


def repository_or_folder(inside: Path) -> Repository:
    """Return the repository that holds `inside`, or else that folder as a `PlainFolder`."""
    try:
        return Repository(inside)
    except NoRepository:
        return PlainFolder(inside)
