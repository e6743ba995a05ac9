"""The files of a commit or of the user's checkout, as the code for each tool sees them."""

import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from ramet.supervisor.dependencies import documents
from ramet.supervisor.dependencies.documents import Table

# It returns the content of files, which are given by path and blob. That of a file that is too large is None.
Read = Callable[[Mapping[str, str]], Mapping[str, bytes | None]]

_PARSERS = {"json": documents.parse_json, "toml": documents.parse_toml}


class Tree:
    """The ordinary files of a tree. It notes which paths were asked for, since only their change can matter."""

    def __init__(self, blobs: Mapping[str, str], declarations: Iterable[str], read: Read) -> None:
        self.declarations = sorted(declarations)  # the files that `names.is_declaration` accepts
        self.consulted: set[str] = set()  # files and folders, whether they exist or not
        self._blobs = blobs
        self._read = read
        self._contents: dict[str, bytes | None] = {}
        self._documents: dict[str, Table | None] = {}

    def blob(self, path: str) -> str | None:
        self.consulted.add(path)
        return self._blobs.get(path)

    def has(self, path: str) -> bool:
        return self.blob(path) is not None

    def folders_with(self, name: str) -> list[str]:
        """Return the folders that hold a declaration of this name. A folder comes before those in it."""
        return self._folders.get(name, [])

    def files_in(self, folder: str) -> list[str]:
        """Return the files at any depth of a folder."""
        self.consulted.add(folder)
        if not folder:
            return self._paths
        # The character after the slash is the digit 0.
        return self._paths[bisect_left(self._paths, f"{folder}/") : bisect_left(self._paths, f"{folder}0")]

    def load(self, paths: Collection[str]) -> None:
        """Read these files at once, which is cheaper than one by one."""
        wanted = {path: self._blobs[path] for path in paths if path in self._blobs and path not in self._contents}
        if wanted:
            self._contents.update(self._read(wanted))

    def text(self, path: str) -> str | None:
        """Return a file's text, or None if it is missing or too large."""
        self.consulted.add(path)
        self.load([path])
        content = self._contents.get(path)
        return None if content is None else documents.decode(content)

    def document(self, path: str) -> Table | None:
        """Return what a JSON, TOML or YAML file holds, or None if it is missing, too large or broken."""
        if path not in self._documents:
            text = self.text(path)
            parse = _PARSERS.get(path.rpartition(".")[2], documents.parse_yaml)
            self._documents[path] = None if text is None else parse(text)
        return self._documents[path]

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self._blobs)

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for path in self.declarations:
            folder, name = posixpath.split(path)
            folders[name].append(folder)
        return {name: sorted(found) for name, found in folders.items()}
