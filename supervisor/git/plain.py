"""A folder that is no repository. Its sessions keep their refs in an empty one, in Ramet's own state."""

import os
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import NoRepository, Repository
from ramet.supervisor.home import ramet_home, sessions_of


class PlainFolder(Repository):
    in_place = True

    def __init__(self, folder: Path) -> None:
        self.root = folder.resolve()
        self.common = ramet_home() / "folders" / sessions_of(self.root).name
        self.git = Git(self.common)

    def establish(self) -> str:
        """Returns the one commit, which stands for the folder however it changes."""
        if Path.home().resolve().is_relative_to(self.root) or ramet_home().is_relative_to(self.root):
            raise BadInput(
                f"{self.root} is not in a git repository, and it holds your home folder or Ramet's state, which "
                "children may not write to. Go to a project's folder."
            )
        self.common.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--bare", "--template=")
        if not (commit := self.resolve("refs/ramet/folder")):
            commit = self.commit(self.git("mktree", stdin=b"").text, [], "A folder outside git")
            self.set_refs({"refs/ramet/folder": commit})
        return commit

    def paths(self, commit: str) -> list[str]:
        return sorted(
            os.path.relpath(os.path.join(parent, name), self.root) + "/" * (name in folders)
            for parent, folders, files in os.walk(self.root)
            for name in (*folders, *files)
        )


def repository_or_folder(inside: Path) -> Repository:
    try:
        return Repository(inside)
    except NoRepository:
        return PlainFolder(inside)
