"""Comparing two commits or trees, file by file."""

import secrets
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ramet.supervisor.git.command import Git, GitError
from ramet.supervisor.git.loose import loose_parents
from ramet.supervisor.git.merging import FILE_MODES

_COMPARE = ("diff-tree", "-r", "-t", "-z", "--raw", "--no-abbrev", "--no-renames")
_ABSENT = "000000"
_FOLDER = "040000"
_SUBMODULE = "160000"


class Change(NamedTuple):
    """A path that differs between two trees, with its blob in each where it is an ordinary file."""

    path: str
    old: str | None
    new: str | None


class Difference(NamedTuple):
    """All that differs between two trees."""

    changes: tuple[Change, ...]
    new_objects: tuple[str, ...]  # the blobs and trees at the paths that differ, without the tree at the top


# Saving and several gates ask about the same pair of commits.
@lru_cache(256)
def difference(git: Git, objects: Path, old: str, new: str) -> Difference:
    """Compare two commits or trees in the store `objects`. The answer is cached, so they must be given by their ids."""
    fields = _listing(git, objects, old, new)
    changes = []
    new_objects = []
    for info, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _status = info.removeprefix(":").split()
        if new_mode not in (_ABSENT, _SUBMODULE):
            new_objects.append(new_id)
        if _FOLDER not in (old_mode, new_mode):
            old_file = old_id if old_mode in FILE_MODES else None
            new_file = new_id if new_mode in FILE_MODES else None
            changes.append(Change(path, old_file, new_file))
    return Difference(tuple(changes), tuple(new_objects))


def _listing(git: Git, objects: Path, old: str, new: str) -> list[str]:
    # On its standard input, git takes a commit with its parent, but not a commit with a tree.
    if old not in loose_parents(objects, new):
        return git(*_COMPARE, old, new).fields
    # Git repeats a line that names no object. A child cannot guess this one, and so cannot name a file after it.
    ending = f"-{secrets.token_hex(16)}\n"
    request = f"{new} {old}\n{ending}"
    fields = git.ask(*_COMPARE, "--always", "--stdin", request=request.encode(), ending=ending.encode()).fields
    if fields[:1] != [new]:
        raise GitError(f"git cannot find the object {new}")
    return fields[1:]
