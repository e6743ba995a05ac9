"""The files of the user's checkout, as the detection sees them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Self

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.plain import MAX_SEARCHED
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.textfile import decode, read_start

_MAX_BYTES_READ = 4 << 20


@dataclass(frozen=True)
class ProjectFiles:
    """The files in one folder of the checkout that git does not ignore. Paths are relative to that folder."""

    repo: Repository
    paths: frozenset[str]
    dependencies: tuple[str, ...]  # the installed dependency folders, whose files are not among `paths`
    folder: str = ""
    outer: "ProjectFiles | None" = None  # the files among which this folder was found

    @classmethod
    def of(cls, repo: Repository, dependencies: Collection[str]) -> Self:
        """Return the files of the whole checkout."""
        if repo.in_place:
            paths = list(islice(_walk(repo.root), MAX_SEARCHED))
        else:
            paths = repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").fields
        left_out = tuple(f"{folder}/" for folder in dependencies)
        return cls(repo, frozenset(path for path in paths if not path.startswith(left_out)), tuple(dependencies))

    @property
    def root(self) -> Path:
        return self.repo.root / self.folder

    def __contains__(self, path: str) -> bool:
        return path in self.paths

    def inside(self, folder: str) -> "ProjectFiles":
        """Return the files of a subfolder."""
        if not folder:
            return self
        prefix = f"{folder}/"
        return ProjectFiles(
            self.repo,
            frozenset(path.removeprefix(prefix) for path in self.paths if path.startswith(prefix)),
            tuple(path.removeprefix(prefix) for path in self.dependencies if path.startswith(prefix)),
            os.path.join(self.folder, folder),
            self,
        )

    def first(self, *names: str) -> str | None:
        """Return the first of these files that exists."""
        return next((name for name in names if name in self.paths), None)

    def matching(self, *patterns: str) -> list[str]:
        """Return the files that match a pattern, in which `*` does not match a slash."""
        return sorted(
            path
            for path in self.paths
            if any(path.count("/") == pattern.count("/") and fnmatchcase(path, pattern) for pattern in patterns)
        )

    def read(self, *names: str) -> str:
        """Return the joined text of those of the files that can be read. No link is followed out of the checkout."""
        texts = []
        for name in names:
            path = Path(os.path.realpath(self.root / name))
            if name not in self.paths or not path.is_relative_to(self.repo.root) or not os.path.isfile(path):
                continue
            try:
                texts.append(decode(read_start(path, _MAX_BYTES_READ), errors="replace"))
            except BadInput:
                continue
        return "\n".join(texts)

    def ignores_folder(self, name: str) -> bool:
        """Return whether git would ignore a folder at this path."""
        return self.ignores(os.path.join(name, ""))

    def ignores(self, name: str) -> bool:
        """Return whether git would ignore a file at this path, or a folder if the path ends with a slash."""
        if self.repo.in_place:
            return False
        path = os.fsencode(os.path.join(".", self.folder, name))
        return self.repo.git("check-ignore", "-z", "--stdin", stdin=path + b"\0", check=False).code == 0


def _walk(root: Path) -> Iterator[str]:
    """Yield the files of a folder that is no repository, without those of its virtualenvs and packages."""
    for parent, folders, names in os.walk(root):
        if "pyvenv.cfg" in names or os.path.basename(parent) == "node_modules":
            folders.clear()
            continue
        for name in names:
            yield os.path.relpath(os.path.join(parent, name), root)
