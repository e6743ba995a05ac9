"""Conflict markers: making sure that every conflict has some, and finding those that are new."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from ramet.supervisor.git.attributes import attributes
from ramet.supervisor.git.blobs import read_blobs
from ramet.supervisor.git.merging import Merged, marker_size
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.labels import with_readable_markers

# This file stands in for the markers that git cannot write: in binary files, and for changes to deleted or moved ones.
NOTE_FILE = "RAMET_CONFLICTS"
# The lines that may be markers. A line of equals signs is too common, as an underline, to count.
# A row of bars may be part of a table, so it counts only with the label that the base of a conflict has.
_CANDIDATE = re.compile(
    rb"\n(<+|>{4,}|>>>(?= [0-9a-f]{40})|\|{4,}(?= (?:base|[0-9a-f]{7,})\r?(?:\n|\Z)))(?: (.{0,100})|\r?(?=\n|\Z))"
)
_COMMIT_ID = re.compile(rb"[0-9a-f]{40}")
_USUAL_SIZE = 7
# Shorter rows of these signs are prompts, quotations and diffs far more often than markers.
_SHORTEST_TELLING_SIZE = 4
# Beyond this many different candidates in a file, their labels are not kept.
_MAX_LABELS = 1000


class Combined(Struct, frozen=True):
    """A commit that holds the work of two others, and the files in which it has conflict markers."""

    commit: str
    conflicts: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # of changes that a merge driver threw away


class _Line(NamedTuple):
    """A line that may be a marker: a row of `<`, `|` or `>`, and the label after it."""

    opens: bool
    size: int
    label: bytes


def fast_forward(repo: Repository, ours: str, theirs: str) -> str | None:
    """Return the one of two commits that already holds the other, if either does."""
    if repo.is_ancestor(ours, theirs):
        return theirs
    if repo.is_ancestor(theirs, ours):
        return ours
    return None


def commit_with_markers(
    repo: Repository, ours: str, theirs: str, message: str, merged: Merged, notices: tuple[str, ...] = ()
) -> Combined:
    """Commit a merge, with a note about those of its conflicts that have left no markers."""
    tree = with_readable_markers(repo, ours, theirs, merged) if merged.conflicts else merged.tree
    conflicts = merged.conflicts
    if _has_unmarked_conflict(repo, ours, merged):
        note = (
            f"<<<<<<< {ours}\nGit could not mark some conflicts in the files themselves.\n{merged.explanation}=======\n"
            f"Your side is commit {ours}, and the other is {theirs}.\n`git show COMMIT:PATH` prints either version. "
            f"Make each file right, then delete this one.\n>>>>>>> {theirs}\n"
        )
        tree = repo.with_new_file(tree, NOTE_FILE, os.fsencode(note))
        conflicts = (*conflicts, NOTE_FILE)
    return Combined(repo.commit(tree, [ours, theirs], message), conflicts, notices)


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
    changes = repo.changes(old, new)
    new_blobs = [change.new for change in changes if change.new]
    in_new = read_blobs(repo.git, new_blobs, _candidates)
    now = {change.path: in_new[change.new] for change in changes if change.new and in_new[change.new]}
    if not now:
        return []
    in_old = read_blobs(repo.git, [change.old for change in changes if change.old], _candidates)
    before = {change.path: in_old[change.old] for change in changes if change.old}
    added = _added_lines(before, now)
    marked = {path for path, lines in added.items() if _has_plain_marker(lines, now[path])}
    # Any other line is a marker only in a file whose markers have just that size.
    for tree in (old, new):
        for path, values in attributes(repo.git, tree, added.keys() - marked, ["conflict-marker-size"]).items():
            if any(line.size == marker_size(values) for line in added[path]):
                marked.add(path)
    return sorted(marked)


def _candidates(pieces: Iterator[bytes]) -> Counter[_Line]:
    """Count the lines of a file that may be markers."""
    lines: Counter[_Line] = Counter()
    previous = b"\n"
    for piece in pieces:
        for found in _CANDIDATE.finditer(previous + piece):
            signs = found[1]
            label = (found[2] or b"").rstrip()
            is_ordinary_text = len(signs) < _SHORTEST_TELLING_SIZE and not _COMMIT_ID.match(label)
            if label and (is_ordinary_text or len(lines) >= _MAX_LABELS):
                label = b"..."
            lines[_Line(signs.startswith(b"<"), len(signs), label)] += 1
        previous = piece[-1:]
    return lines


def _added_lines(before: dict[str, Counter[_Line]], now: dict[str, Counter[_Line]]) -> dict[str, Counter[_Line]]:
    """Return, by path, the lines that are neither where they were nor moved from another file."""
    removed: Counter[_Line] = Counter()
    for path, lines in before.items():
        removed.update(lines - now.get(path, Counter()))
    added = {}
    for path, lines in now.items():
        arrived = lines - before.get(path, Counter())
        moved = arrived & removed
        removed.subtract(moved)
        if fresh := arrived - moved:
            added[path] = fresh
    return added


def _has_plain_marker(added: Counter[_Line], whole_file: Counter[_Line]) -> bool:
    """Return whether one of the added lines is a marker, whatever size the file's attributes give to its markers."""
    labelled = {(line.opens, line.size) for line in whole_file if line.label}
    for line in added:
        if line.size == _USUAL_SIZE or (line.size >= 3 and _COMMIT_ID.match(line.label)):
            return True
        if line.size >= _SHORTEST_TELLING_SIZE and line.label and (not line.opens, line.size) in labelled:
            return True
    return False
