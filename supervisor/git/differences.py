"""Comparing two commits or trees, file by file."""

import os
import secrets
from functools import lru_cache
from typing import NamedTuple

from ramet.supervisor.git.command import Git, GitError
from ramet.supervisor.git.merging import FILE_MODES
from ramet.supervisor.git.objects import trees_of

_COMPARE = ("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--stdin")


class Change(NamedTuple):
    """A path that differs between two trees, with its blob in each where it is an ordinary file."""

    path: str
    old: str | None
    new: str | None


# Saving and several gates ask about the same pair of commits.
@lru_cache(256)
def changes_between(git: Git, old: str, new: str) -> tuple[Change, ...]:
    """Compare two commits or trees. The answer is cached, so they must be given by their ids."""
    fields = _listing(git, old, new)
    changes = []
    for info, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _status = info.removeprefix(":").split()
        old_file = old_id if old_mode in FILE_MODES else None
        new_file = new_id if new_mode in FILE_MODES else None
        changes.append(Change(path, old_file, new_file))
    return tuple(changes)


def _listing(git: Git, old: str, new: str) -> list[str]:
    trees = " ".join(trees_of(git, old, new)) + "\n"
    # Git repeats a line that names no object. A child cannot guess this one, and so cannot name a file after it.
    ending = f"-{secrets.token_hex(16)}\n"
    answer = git.ask(*_COMPARE, request=(trees + ending).encode(), ending=ending.encode())
    # The answer begins with the same line, unless a tree has gone meanwhile.
    if not answer.out.startswith(trees.encode()):
        raise GitError(f"git cannot compare {old} with {new}")
    return os.fsdecode(answer.out[len(trees) :]).split("\0")[:-1]
