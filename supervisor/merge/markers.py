"""Conflict markers: making sure that every conflict has some, and finding those that are new."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from ramet.supervisor.git.repository import Merged, Repository

# This file stands in for the markers that git cannot write: in binary files, and for changes to deleted or moved ones.
_NOTE_FILE = "RAMET_CONFLICTS"
_PATHS_PER_CALL = 200
# A line of equals signs is too common, as an underline, to count. Other lengths count if they carry a commit id.
_MARKER = "^((<{7}|>{7})( |\r?$)|(<{3,}|>{3,}) [0-9a-f]{40})"
# The options keep the user's git configuration from changing the form of the output.
_GREP = ("--literal-pathspecs", "grep", "-z", "--text", "--no-color", "--no-line-number", "--no-column")


@dataclass(frozen=True)
class Combined:
    """A commit that holds the work of two others, and the files in which it has conflict markers."""

    commit: str
    conflicts: tuple[str, ...] = ()


def combine(
    repo: Repository, ours: str, theirs: str, message: str, resolve: Callable[[Merged], Merged] | None = None
) -> Combined:
    """Return a commit that holds both `ours` and `theirs`, even if they conflict.

    Each conflict leaves markers, so the commit cannot land until someone has dealt with it. `resolve` may resolve some
    conflicts first.
    """
    if repo.is_ancestor(ours, theirs):
        return Combined(theirs)
    if repo.is_ancestor(theirs, ours):
        return Combined(ours)
    merged = repo.merge(ours, theirs)
    if resolve:
        merged = resolve(merged)
    tree = merged.tree
    conflicts = merged.conflicts
    if _has_unmarked_conflict(repo, ours, merged):
        note = (
            f"<<<<<<< {ours}\nGit could not mark some conflicts in the files themselves.\n{merged.explanation}=======\n"
            f"Your side is commit {ours}, and the other is {theirs}.\n`git show COMMIT:PATH` prints either version. "
            f"Make each file right, then delete this one.\n>>>>>>> {theirs}\n"
        )
        tree = repo.with_new_file(tree, _NOTE_FILE, os.fsencode(note))
        conflicts = (*conflicts, _NOTE_FILE)
    return Combined(repo.commit(tree, [ours, theirs], message), conflicts)


def _has_unmarked_conflict(repo: Repository, ours: str, merged: Merged) -> bool:
    if merged.clean:
        return False
    if not merged.conflicts:
        # A conflict in the layout of folders names no file.
        return True
    marked = set(files_with_new_markers(repo, ours, merged.tree))
    return not marked.issuperset(merged.conflicts)


def files_with_new_markers(repo: Repository, old: str, new: str) -> list[str]:
    """Return the files that have conflict markers in `new` which `old` does not have.

    Markers that were there before, as in test fixtures, do not count, even if their file has moved.
    """
    changed = repo.changed_files(old, new)
    markers = _find_markers(repo, new, changed)
    if not markers:
        return []
    old_lines = [line for _, line in _find_markers(repo, old, changed)]
    marked = set()
    for path, line in markers:
        if line in old_lines:
            old_lines.remove(line)
        else:
            marked.add(path)
    return sorted(marked)


def _find_markers(repo: Repository, tree: str, paths: list[str]) -> list[tuple[str, bytes]]:
    """Return the path and the line of each marker in these files of `tree`."""
    found = []
    for first in range(0, len(paths), _PATHS_PER_CALL):
        some_paths = paths[first : first + _PATHS_PER_CALL]
        answer = repo.git(*_GREP, "-E", _MARKER, tree, "--", *some_paths, check=False)
        for row in answer.out.split(b"\n"):
            path, separator, line = row.partition(b"\0")
            if separator:
                found.append((os.fsdecode(path).removeprefix(f"{tree}:"), line.rstrip()))
    return found
