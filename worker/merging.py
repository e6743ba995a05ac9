"""The merge that is in progress while an agent repairs a conflict.

The worktree is filled from a draft: a merge commit with conflict markers. It is then made to look as if `git merge` had
stopped there. A snapshot does not build on the draft, but on what the agent has really merged. So the draft stays out
of the history, and a merge that was aborted does not pass for one in which the other side's changes were taken back.
"""

import os

from ramet.ipc.lean import suppress
from ramet.ipc.messages import OpenMerge
from ramet.worker.amending import holds, may_replace
from ramet.worker.git import Git


def open_merge(git: Git, request: OpenMerge, *, sparse: bool) -> None:
    """Turn a checkout of the draft into a merge in progress. HEAD moves last, so this can be repeated after a kill."""
    if git.head() != request.draft:
        return
    for name, text in (("MERGE_HEAD", request.theirs), ("ORIG_HEAD", request.ours), ("MERGE_MSG", request.message)):
        with open(f"{git.folder}/{name}", "wb") as file:
            file.write(f"{text}\n".encode(errors="replace"))
    if sparse:
        # As in git, a file that conflicts is written out even if it is outside the sparse patterns.
        absent = "".join(f"{path}\0" for path in request.unmerged if not os.path.lexists(path))
        git.run("checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=os.fsencode(absent))
    # `git merge --abort` refuses to reset a file whose times differ from those in the index.
    git.run("update-index", "-q", "--unmerged", "--refresh")
    git.feed("update-index", "-z", "--index-info", entries=_index_entries(git, request))
    git.text("update-ref", "--no-deref", "HEAD", request.ours)


def _index_entries(git: Git, request: OpenMerge) -> list[str]:
    """Return the entries that make the files unmerged. A cluster's node lacks a version that no commit holds."""
    blobs = "".join(f"{stage.split()[1]}\n" for stages in request.unmerged.values() for stage in stages)
    found = git.text("cat-file", "--batch-check=%(objectname)", stdin=blobs.encode()).split("\n")
    present = set(found)
    entries = []
    for path, stages in request.unmerged.items():
        if usable := [stage for stage in stages if stage.split()[1] in present]:
            removal = f"0 {'0' * len(request.draft)}"
            entries += [f"{info}\t{path}" for info in (removal, *usable)]
    return entries


def parents_of_work(git: Git, ours: str, theirs: str, settled: list[str] | None, *, keep_commits: bool) -> list[str]:
    """Return the parents for a commit of the files. They hold `theirs` only if the merge has not been undone."""
    has_merged = holds(git, "HEAD", theirs)
    is_merging = not has_merged and holds(git, "MERGE_HEAD", theirs)
    keeps_head = keep_commits and may_replace(git, ours, settled)
    if keeps_head and has_merged:
        return [git.head()]
    first = git.head() if keeps_head else ours
    return [first, theirs] if has_merged or is_merging else [first]


def close_merge(git: Git) -> None:
    """End the merge in progress, now that a snapshot has committed it and become HEAD."""
    for name in ("MERGE_HEAD", "MERGE_MSG"):
        with suppress(FileNotFoundError):
            os.unlink(f"{git.folder}/{name}")
