"""Making a `Tree` of a commit or of the user's checkout, with few git processes."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from ramet.supervisor.dependencies import names
from ramet.supervisor.dependencies.tree import Read, Tree
from ramet.supervisor.git.blobs import read_blobs
from ramet.supervisor.git.merging import FILE_MODES
from ramet.supervisor.git.repository import Repository

_MAX_FILE_BYTES = 1 << 20
_MAX_TREE_BYTES = 64 << 20

# The blob that each changed path has now, or None if it is gone.
Changes = Mapping[str, str | None]


class GitTrees:
    """The base, which is listed once, and other trees as changes to it. One thread may use it at a time."""

    def __init__(self, repo: Repository, base: str) -> None:
        self._repo = repo
        self._base = base
        self._contents: dict[str, bytes | None] = {}
        self._held = 0  # bytes in `_contents`

    @cached_property
    def base(self) -> Tree:
        return self._tree(self._base_blobs, self._base_declarations, self._read_blobs)

    def changed(self, changes: Changes) -> Tree:
        """Return the tree of a commit that differs from the base by `changes`."""
        return self._changed(changes, self._read_blobs)

    def checkout(self, watched: Collection[str]) -> Tree:
        """Return the base with the user's changes to declarations and to the `watched` files.

        Git says what has changed, since it knows of sparse checkouts, line endings and filters.
        """
        changes: dict[str, str | None] = {}
        unsure = []
        fields = self._repo.git("diff-index", "-z", "--raw", "--no-abbrev", "--ignore-submodules", self._base).fields
        for info, path in zip(fields[::2], fields[1::2], strict=True):
            if path not in watched and not names.is_declaration(path):
                continue
            _old_mode, mode, _old_blob, blob, _status = info.split()
            changes[path] = blob if mode in FILE_MODES and blob.strip("0") else None
            # The file was touched since git last looked, or only the base has it, as with `--dirty`.
            if changes[path] is None and self._is_readable(path):
                unsure.append(path)
        changes.update(self._blobs_on_disk(unsure))
        edited = {path for path in unsure if changes[path] != self._base_blobs.get(path)}

        def read(wanted: Mapping[str, str]) -> Mapping[str, bytes | None]:
            stored = self._read_blobs({path: blob for path, blob in wanted.items() if path not in edited})
            return {**stored, **{path: self._read_file(path) for path in wanted if path in edited}}

        return self._changed(changes, read)

    @cached_property
    def _base_blobs(self) -> dict[str, str]:
        blobs = {}
        for entry in self._repo.git("ls-tree", "-r", "-z", self._base).fields:
            info, _, path = entry.partition("\t")
            mode, _kind, blob = info.split()
            if mode in FILE_MODES:
                blobs[path] = blob
        return blobs

    @cached_property
    def _base_declarations(self) -> set[str]:
        return set(filter(names.is_declaration, self._base_blobs))

    def _changed(self, changes: Changes, read: Read) -> Tree:
        if self._held > _MAX_TREE_BYTES // 2:
            self._contents.clear()
            self._held = 0
        blobs = dict(self._base_blobs)
        declarations = set(self._base_declarations)
        for path, blob in changes.items():
            if blob is None:
                blobs.pop(path, None)
                declarations.discard(path)
                continue
            blobs[path] = blob
            if names.is_declaration(path):
                declarations.add(path)
        return self._tree(blobs, declarations, read)

    def _tree(self, blobs: Mapping[str, str], declarations: Collection[str], read: Read) -> Tree:
        tree = Tree(blobs, declarations, read)
        tree.load([path for path in declarations if _is_usually_read(path)])
        return tree

    def _read_blobs(self, wanted: Mapping[str, str]) -> Mapping[str, bytes | None]:
        missing = set(wanted.values()) - self._contents.keys()
        self._contents |= read_blobs(self._repo.git, missing, self._keep)
        return {path: self._contents[blob] for path, blob in wanted.items()}

    def _keep(self, pieces: Iterator[bytes]) -> bytes | None:
        content = b""
        for piece in pieces:
            content += piece
            if len(content) > _MAX_FILE_BYTES or self._held + len(content) > _MAX_TREE_BYTES:
                return None
        self._held += len(content)
        return content

    def _is_readable(self, path: str) -> bool:
        file = self._repo.root / path
        return os.path.isfile(file) and not os.path.islink(file) and os.access(file, os.R_OK) and "\n" not in path

    def _blobs_on_disk(self, paths: list[str]) -> dict[str, str]:
        """Return the blobs that these files would have in a commit. Nothing is stored."""
        if not paths:
            return {}
        listing = b"".join(os.fsencode(f"./{path}\n") for path in paths)
        # If the user removes a file just now, the answer is short, and the next look sees the change.
        blobs = self._repo.git("hash-object", "--stdin-paths", stdin=listing, check=False).text.split()
        return dict(zip(paths, blobs, strict=False))

    def _read_file(self, path: str) -> bytes | None:
        try:
            with open(self._repo.root / path, "rb") as file:
                content = file.read(_MAX_FILE_BYTES + 1)
        except OSError:
            return None
        return content if len(content) <= _MAX_FILE_BYTES else None


def _is_usually_read(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return name not in names.LOCK_FILES and not names.is_of_other_tool(name) and not names.is_sample(folder)
