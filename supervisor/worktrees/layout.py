"""Laying out the folder of a workspace, up to the point at which its worker checks the files out.

The folder holds `tree`, its private `git` directory, `tmp`, and the `layers` of its overlays. If it also has the mark
`overlaid`, then `tree` and `git` are only upper folders, over those of the pool's base. `lending.py` describes
what else it has.

A tree begins in the cheapest way that is open: as an overlay, as a used tree from the pool, as a clone of the base, or
empty.
"""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from ramet.ipc import messages as m
from ramet.sandbox import scratch
from ramet.supervisor.worktrees.disk import clone, remove_tree
from ramet.supervisor.worktrees.layers import Environment
from ramet.supervisor.worktrees.loans import Loans
from ramet.supervisor.worktrees.resources import WorkspaceResources


def make_temp_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make the temp folder of the workspace in `folder`, with `files` in it."""
    (folder / "tmp").mkdir(parents=True)
    scratch.copy_xcrun_cache(folder / "tmp")
    for name, content in files.items():
        (folder / "tmp" / name).write_bytes(content)


def lay_out_worktree(
    resources: WorkspaceResources, folder: Path, commit: str, environment: Environment, register: Callable[[], None]
) -> m.Checkout:
    """Lay out a new worktree, and return what its worker must do to fill it."""
    lending = resources.mount_plan.lending
    loans = lending.plan(commit, environment)
    if resources.uses_overlays and lending.can_begin_with(resources.base, loans):
        checkout = _begin_overlay(resources, folder, commit)
    else:
        checkout = _begin_plain_tree(resources, folder, commit, loans)
    register()
    environment.write_to(folder)
    lending.place(folder, loans)
    resources.mount_plan.caches.place(folder, environment)
    if not resources.backend.mounts:
        (folder / "tree" / ".git").write_bytes(b"gitdir: " + bytes(folder / "git") + b"\n")
    return checkout


def lay_out_base(resources: WorkspaceResources) -> None:
    """Lay out the one checkout that overlays and clones start from."""
    folder = resources.pool.base
    if folder.exists():
        remove_tree(folder)
    make_temp_folder(folder, {})
    (folder / "tree").mkdir()
    resources.git_directories.create(folder / "git", resources.base)


def _begin_overlay(resources: WorkspaceResources, folder: Path, commit: str) -> m.Checkout:
    (folder / "git").mkdir()
    (folder / "git" / "HEAD").write_text(f"{commit}\n")
    (folder / "overlaid").touch()
    return m.Checkout(commit, holding=resources.base)


def _begin_plain_tree(resources: WorkspaceResources, folder: Path, commit: str, loans: Loans) -> m.Checkout:
    pool = resources.pool
    lending = resources.mount_plan.lending
    index = folder / "git" / "index"
    resources.git_directories.create(folder / "git", commit)
    used = pool.take(folder, partial(lending.reclaim, folder, loans))
    if used is not None:
        (folder / "index").rename(index)
        holding = commit if used.holding == commit else m.HOLDS_ANYTHING
        return m.Checkout(commit, holding, used.to_clean)
    if resources.uses_clones and pool.has_base and lending.can_begin_with(resources.base, loans):
        clone(pool.base / "tree", folder / "tree")
        shutil.copy2(pool.base / "git" / "index", index)
        return m.Checkout(commit, holding=m.HOLDS_COPIES)
    return m.Checkout(commit)
