"""The record of what one worktree was lent. It lies in the workspace's folder, out of the child's reach."""

import hashlib
import json
import os
from collections.abc import Set
from enum import StrEnum
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from ramet.supervisor.files import replace_file

LOANS_FILE = "loans.json"


class Way(StrEnum):
    """How a path gets into a worktree."""

    MOUNT = "mount"
    COPY = "copy"
    ABSENT = "absent"  # nothing may be there, even if a lent folder around it has something


class Loan(Struct, frozen=True, kw_only=True):
    """One untracked folder or file of a worktree."""

    path: str
    way: Way
    top: str  # the same as `path`, unless the commit tracks files in `top`, whose other entries are then lent singly
    source: str = ""  # where `top` comes from
    made_at: str = ""  # the worktree's path, as the files of `source` mention it
    upper: str = ""  # the name of a mount's overlay in the workspace's `layers`


class OpenLoan(Struct, frozen=True, kw_only=True):
    """A layer's path in which a child may have work of its own. Its places are as a worker sees them."""

    path: str
    original: str  # the layer's own files
    view: str = ""  # a worker that lacks the mounts in the worktree finds `path` in this folder instead


class Loans(Struct, frozen=True, kw_only=True):
    """All that a worktree was lent. The worker reads the same file, and takes its time as that of the lending."""

    commit: str
    loans: tuple[Loan, ...]  # one that lies inside another comes after it
    excluded: tuple[str, ...]  # they never enter a commit, apart from a child's own files in the `open` ones
    has_overlays: bool
    open: tuple[OpenLoan, ...] = ()

    def write_to(self, workspace: Path) -> None:
        # A path need not be UTF-8, which msgspec would require.
        replace_file(workspace / LOANS_FILE, json.dumps(msgspec.to_builtins(self)).encode())

    @classmethod
    def of(cls, workspace: Path) -> "Loans | None":
        """Return the record of the workspace in this folder, if it has one."""
        try:
            return msgspec.convert(json.loads((workspace / LOANS_FILE).read_bytes()), cls)
        except FileNotFoundError:
            return None


def name_for(path: str) -> str:
    """Return a file name that stands for a lent path, however long that is."""
    return f"tree-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def parents_of(path: str) -> list[str]:
    """Return the folders that lead to a relative path, the outermost first."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents[:-1])]


def lies_in_any(path: str, folders: Set[str]) -> bool:
    """Return whether `path` is one of `folders` or is beneath one."""
    return not folders.isdisjoint([*parents_of(path), path])
