"""The first step of a merge: putting together two sides that have changed different files.

Most of a fan-out's merges end here. Their cost then depends neither on the start of a process nor on the length of the
line, which git would read from its loose commits each time to find the merge base.

This step decides nothing. Git's merge is needed as soon as both sides have changed one path, even in the same way, and
that covers renames too: one matters to a merge only if the other side has changed its old path, the folder that it has
emptied, or its new path.
"""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.loose import loose_parents, loose_tree, read_loose
from ramet.supervisor.git.storing import store

_Entry = tuple[bytes, bytes]  # a mode, and an object id as bytes
_FOLDER = b"40000"
_MAX_COMMITS = 1 << 15
_MAX_FOLDERS = 64
_MAX_TREE_BYTES = 128 << 10


class _NeedsGit(Exception):
    """The sides overlap, or this step cannot tell that they do not."""


def merge_if_disjoint(git: Git, objects: Path, ours: str, theirs: str) -> str | None:
    """Return the tree that `git merge-tree` would make of two commits, or None if only git can tell."""
    base = _merge_base(objects, ours, theirs)
    if base is None:
        return None
    trees = [bytes.fromhex(_tree_of(git, objects, commit)) for commit in (base, ours, theirs)]
    try:
        return _FolderMerger(git, objects).merge(*trees).hex()
    except _NeedsGit:
        return None


def _merge_base(objects: Path, ours: str, theirs: str) -> str | None:
    """Return the only parent of `theirs`, if the loose commits show that `ours` holds that parent and not `theirs`."""
    parents = _parents(objects, theirs)
    if len(parents) != 1:
        return None
    base = parents[0]
    below = _history(objects, base, ends=())
    above = _history(objects, ours, ends=below)
    if base not in above or theirs in above or len(above) >= _MAX_COMMITS:
        return None
    # A commit whose parents are unknown may hold `theirs`.
    return base if all(_parents(objects, commit) for commit in above - below) else None


def _history(objects: Path, tip: str, ends: Collection[str]) -> set[str]:
    """Return the commits that `tip` is known to hold, down to the `ends`."""
    reached = {tip}
    waiting = [tip]
    while waiting and len(reached) < _MAX_COMMITS:
        commit = waiting.pop()
        if commit in ends:
            continue
        for parent in _parents(objects, commit):
            if parent not in reached:
                reached.add(parent)
                waiting.append(parent)
    return reached


_parents = lru_cache(2 * _MAX_COMMITS)(loose_parents)


@lru_cache(64)
def _tree_of(git: Git, objects: Path, commit: str) -> str:
    return loose_tree(objects, commit) or git("rev-parse", "--verify", f"{commit}^{{tree}}").text


class _FolderMerger:
    """Merges the folders of one merge. It looks only into those that both sides have changed."""

    def __init__(self, git: Git, objects: Path) -> None:
        self._git = git
        self._objects = objects
        self._folders = 0

    def merge(self, base: bytes | None, ours: bytes, theirs: bytes) -> bytes:
        """Return the merged tree. There is no `base` if both sides have added the folder."""
        if ours == base:
            return theirs
        self._folders += 1
        if self._folders > _MAX_FOLDERS:
            raise _NeedsGit
        before = _entries(self._git, self._objects, base) if base else {}
        after = _entries(self._git, self._objects, theirs)
        merged = dict(_entries(self._git, self._objects, ours))
        for name in {name for name, _ in before.items() ^ after.items()}:
            if merged.get(name) != before.get(name):
                old_tree = _tree_in(before, name) if name in before else None
                merged[name] = (_FOLDER, self.merge(old_tree, _tree_in(merged, name), _tree_in(after, name)))
            elif name in after:
                merged[name] = after[name]
            else:
                del merged[name]
        if not merged:
            raise _NeedsGit
        return bytes.fromhex(store(self._git, "tree", _content(merged)))


def _tree_in(entries: Mapping[bytes, _Entry], name: bytes) -> bytes:
    if name not in entries or entries[name][0] != _FOLDER:
        raise _NeedsGit
    return entries[name][1]


@lru_cache(32)
def _entries(git: Git, objects: Path, tree: bytes) -> Mapping[bytes, _Entry]:
    """Return a tree's entries by name. One that is huge, or is not written as git writes them, is left to git."""
    name = tree.hex()
    content = read_loose(objects, b"tree", name) or read_blobs(git, [name], whole_unless_huge)[name]
    if content is None or len(content) > _MAX_TREE_BYTES:
        raise _NeedsGit
    rows = re.findall(rb"(?s)(100644|100755|120000|160000|40000) ([^\0]+)\0(.{%d})" % len(tree), content)
    entries = {name: (mode, object_id) for mode, name, object_id in rows}
    if _content(entries) != content:
        raise _NeedsGit
    return entries


def _content(entries: Mapping[bytes, _Entry]) -> bytes:
    """Return a tree as git stores it. A folder is sorted as if its name ended in a slash."""
    rows = {}
    for name, (mode, object_id) in entries.items():
        rows[name + b"/" if mode == _FOLDER else name] = b"%s %s\0%s" % (mode, name, object_id)
    return b"".join(rows[place] for place in sorted(rows))
