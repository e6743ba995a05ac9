"""Conflict markers: making sure that every conflict has some, and finding those that are new."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from ramet.supervisor.git.repository import Merged, Repository

# Stands in for the markers of conflicts that git cannot mark: binary files, and changes to deleted or moved ones.
NOTE = "RAMET_CONFLICTS"
_PATHS_PER_CALL = 200
# A line of equals signs is too common, as an underline, to count. Other lengths count if they carry a commit id.
_MARKER = "^((<{7}|>{7})( |\r?$)|(<{3,}|>{3,}) [0-9a-f]{40})"


@dataclass(frozen=True)
class Combined:
    commit: str
    conflicts: tuple[str, ...] = ()


def combine(
    repo: Repository, ours: str, theirs: str, message: str, settle: Callable[[Merged], Merged] = lambda merged: merged
) -> Combined:
    """A commit that holds both. It cannot land until someone has dealt with each conflict."""
    if repo.is_ancestor(ours, theirs):
        return Combined(theirs)
    if repo.is_ancestor(theirs, ours):
        return Combined(ours)
    merged = settle(repo.merge(ours, theirs))
    tree, conflicts = merged.tree, merged.conflicts
    if not merged.clean and (not conflicts or set(conflicts) - set(files_with_new_markers(repo, ours, tree))):
        note = (
            f"<<<<<<< {ours}\nGit could not mark some conflicts in the files themselves.\n{merged.explanation}=======\n"
            f"Your side is commit {ours}, and the other is {theirs}.\n`git show COMMIT:PATH` prints either version. "
            f"Make each file right, then delete this one.\n>>>>>>> {theirs}\n"
        )
        tree, conflicts = repo.with_new_file(tree, NOTE, os.fsencode(note)), (*conflicts, NOTE)
    return Combined(repo.commit(tree, [ours, theirs], message), conflicts)


def files_with_new_markers(repo: Repository, old: str, new: str) -> list[str]:
    """Markers that were there before, as in test fixtures, are no obstacle, even if their file has moved."""
    changed = repo.changed_files(old, new)
    after = _markers(repo, new, changed)
    before = [line for _, line in _markers(repo, old, changed)] if after else []
    marked = set()
    for path, line in after:
        if line in before:
            before.remove(line)
        else:
            marked.add(path)
    return sorted(marked)


def _markers(repo: Repository, tree: str, paths: list[str]) -> list[tuple[str, bytes]]:
    grep = (
        "--literal-pathspecs",
        "grep",
        "-z",
        "--text",
        "--no-color",
        "--no-line-number",
        "--no-column",
        "-E",
        _MARKER,
    )
    found = []
    for first in range(0, len(paths), _PATHS_PER_CALL):
        answer = repo.git(*grep, tree, "--", *paths[first : first + _PATHS_PER_CALL], check=False)
        for row in answer.out.split(b"\n"):
            path, separator, line = row.partition(b"\0")
            if separator:
                found.append((os.fsdecode(path).removeprefix(f"{tree}:"), line.rstrip()))
    return found
