"""Drafts: the commits that merge the line into an agent's work and still have conflict markers.

A draft keeps a repair's files under a ref. The agent sees it as a merge in progress, and `worker/merging.py` saves what
the agent makes of that in place of the draft.
"""

from msgspec import Struct

from ramet.ipc import messages as m
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.merge.markers import NOTE_FILE, files_with_new_markers

# The request must fit into one frame. Further files have their markers, but are not unmerged in the index.
_MAX_UNMERGED = 3000
_SUBMODULE_MODE = "160000"


class Draft(Struct, frozen=True):
    """A merge whose conflicts are not all resolved."""

    commit: str
    ours: str  # the agent's own work
    theirs: str  # the line
    marked: tuple[str, ...]  # the files that have markers


def draft_at(repo: Repository, commit: str, line: str) -> Draft | None:
    """Return `commit` as a draft, if it is a merge of the commit `line` in which markers are left."""
    parents = repo.git("rev-parse", f"{commit}^@").text.split()
    if parents[1:] != [line]:
        return None
    ours = parents[0]
    marked = files_with_new_markers(repo, line, commit)
    if marked:
        # A sync's own side is the user's, whose files may hold markers on purpose.
        new_to_ours = set(files_with_new_markers(repo, ours, commit))
        marked = [path for path in marked if path in new_to_ours]
    return Draft(commit, ours, line, tuple(marked)) if marked else None


def request_to_open(repo: Repository, draft: Draft, message: str) -> m.OpenMerge:
    """Return the request that turns a checkout of the draft into a merge in progress."""
    merged = repo.merge(draft.ours, draft.theirs)
    unresolved = {*draft.marked, *_paths_in_note(repo, draft, merged)}
    unmerged: dict[str, list[str]] = {}
    for path, stages in merged.stages.items():
        has_submodule = any(mode == _SUBMODULE_MODE for mode, _ in stages.values())
        if path in unresolved and not has_submodule and len(unmerged) < _MAX_UNMERGED:
            unmerged[path] = [f"{mode} {blob} {stage}" for stage, (mode, blob) in stages.items()]
    return m.OpenMerge(draft=draft.commit, ours=draft.ours, theirs=draft.theirs, message=message, unmerged=unmerged)


def _paths_in_note(repo: Repository, draft: Draft, merged: Merged) -> list[str]:
    """Return the paths whose conflicts have no markers, and which no driver or setting has resolved."""
    if NOTE_FILE not in draft.marked:
        return []
    note = repo.git("cat-file", "blob", f"{draft.commit}:{NOTE_FILE}").text
    return [path for account in merged.accounts if account.text in note for path in account.paths]
