"""A tree in memory, on which changes are replayed. Git is run only for a change that does not fit as it is."""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge, write_blob
from ramet.supervisor.git.merging import FILE_MODES
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.combining import keep_both_insertions
from ramet.supervisor.settings.schema import Settings


class Entry(NamedTuple):
    """What a tree has at a path. As in git's own listings, both fields are zeros if it has nothing there."""

    mode: str
    blob: str


class Edit(NamedTuple):
    """What a path was, and what it becomes."""

    old: Entry
    new: Entry


Edits = dict[str, Edit]


def edits_between(repo: Repository, pairs: Sequence[tuple[str, str]]) -> list[Edits]:
    """Return, for each pair of commits, the edits that lead from the first to the second. One process serves all."""
    listed = "".join(f"{new} {old}\n" for old, new in pairs).encode()
    options = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none", "--always")
    fields = iter(repo.git("diff-tree", *options, "--stdin", stdin=listed).fields)
    found: list[Edits] = []
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_blob, new_blob = islice(field[1:].split(), 4)
            found[-1][next(fields)] = Edit(Entry(old_mode, old_blob), Entry(new_mode, new_blob))
        else:
            found.append({})
    return found


def merged_entry(repo: Repository, ours: Entry, edit: Edit) -> Entry | None:
    """Return `ours` with the edit made to it, or None if the two conflict."""
    if ours == edit.old:
        return edit.new
    versions = (ours, edit.old, edit.new)
    if any(version.mode != ours.mode for version in versions) or ours.mode not in FILE_MODES:
        return None
    contents = read_blobs(repo.git, [version.blob for version in versions], whole_unless_huge)
    with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
        for blob, content in contents.items():
            if content is None:
                return None
            Path(scratch, blob).write_bytes(content)
        paths = [str(Path(scratch, version.blob)) for version in versions]
        merged = repo.git("merge-file", "--stdout", *paths, check=False)
    return None if merged.code else Entry(ours.mode, write_blob(repo.git, merged.out))


class Files:
    """The files of a commit, and the changes that have been made to them since."""

    def __init__(self, repo: Repository, settings: Settings, commit: str) -> None:
        self._repo = repo
        self._settings = settings
        self._absent = Entry("000000", "0" * len(commit))
        self._tree = repo.tree(commit)
        self._entries = self._read(commit)
        self._unwritten: dict[str, Entry] = {}

    def __getitem__(self, path: str) -> Entry:
        return self._entries.get(path, self._absent)

    def put(self, entries: Mapping[str, Entry]) -> Edits:
        """Set these paths, and return the edits that this has made."""
        edits = {path: Edit(self[path], entry) for path, entry in entries.items() if self[path] != entry}
        for path, edit in edits.items():
            self._entries[path] = edit.new
            self._unwritten[path] = edit.new
        return edits

    def tree(self) -> str:
        """Write the files into git, and return their tree."""
        if self._unwritten:
            self._tree = self._repo.with_blobs(self._tree, self._unwritten)
            self._unwritten = {}
        return self._tree

    def differences(self, other: "Files") -> dict[str, Entry]:
        """Return what `other` has at each path where the two differ."""
        paths = self._entries.keys() | other._entries.keys()
        return {path: other[path] for path in sorted(paths) if self[path] != other[path]}

    def replay(self, old: str, new: str, edits: Edits) -> tuple[dict[str, Entry], tuple[str, ...]]:
        """Return the entries that the change from commit `old` to `new` would set, and the paths where it conflicts.

        `edits` are those of that change. The entries leave out the conflicts, so they never have markers.
        """
        if all(self[path] == edit.old for path, edit in edits.items()):
            return {path: edit.new for path, edit in edits.items()}, ()
        repo = self._repo
        ours = repo.commit(self.tree(), [old], "The files so far")
        theirs = repo.commit(f"{new}^{{tree}}", [old], "The change")
        merged = keep_both_insertions(repo, self._settings, repo.merge(ours, theirs), ours, theirs)
        (made,) = edits_between(repo, [(ours, repo.commit(merged.tree, [], "Both"))])
        return {path: edit.new for path, edit in made.items() if path not in merged.conflicts}, merged.conflicts

    def _read(self, commit: str) -> dict[str, Entry]:
        entries = {}
        for row in self._repo.git("ls-tree", "-r", "-z", "--full-tree", commit).fields:
            info, path = row.split("\t", 1)
            mode, _kind, blob = info.split()
            entries[path] = Entry(mode, blob)
        return entries
