"""Layers: what an install or the base's check left behind, kept for later workspaces to start with.

A layer is a folder. Its `tree` has untracked paths of a worktree, such as `node_modules`, each of them whole.
Its `home` has what was written to the package caches. A layer is made under another name and then renamed, so one that
can be found is complete, and it never changes afterwards.
"""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from ramet.supervisor.files import replace_file

_ENVIRONMENT_FILE = "environment.json"


class Layer(Struct, frozen=True, kw_only=True):
    """One finished layer."""

    folder: str
    paths: tuple[str, ...]  # it stands in for these paths of the user's checkout, even for those that it lacks
    made_at: str  # the worktree's path, as the command that made it saw it

    @property
    def tree(self) -> Path:
        return Path(self.folder, "tree")

    @property
    def home(self) -> Path:
        return Path(self.folder, "home")


class Environment(Struct, frozen=True, kw_only=True):
    """What one workspace has besides the files of its commit: the user's dependency folders, and layers over them."""

    layers: tuple[Layer, ...] = ()  # the lowest comes first
    copied: tuple[str, ...] = ()  # they begin as plain copies, since a mount cannot be moved into a layer
    omitted: tuple[str, ...] = ()  # they begin absent
    # It is an install or a relock, so it must be able to add to stores such as ~/.cargo even without an overlay.
    downloads: bool = False

    def write_to(self, workspace: Path) -> None:
        """Note it in a workspace's folder, so that every later sandbox on those files gets the same."""
        if self != CHECKOUT:
            replace_file(workspace / _ENVIRONMENT_FILE, msgspec.json.encode(self))
        else:
            (workspace / _ENVIRONMENT_FILE).unlink(missing_ok=True)

    @classmethod
    def of(cls, workspace: Path) -> "Environment":
        """Return the environment of the workspace in this folder."""
        file = workspace / _ENVIRONMENT_FILE
        if not file.exists():
            return CHECKOUT
        return msgspec.json.decode(file.read_bytes(), type=cls)


CHECKOUT = Environment()


def move_into_layer(tree: Path, paths: tuple[str, ...], layer: Path) -> None:
    """Move those of `paths` that a stopped workspace has from its `tree` to the unfinished `layer`.

    A link is left behind, since mounting it would show a sandbox whatever it leads to.
    """
    for path in paths:
        source = tree / path
        if os.path.realpath(source) == str(source) and (source.is_dir() or source.is_file()):
            target = layer / "tree" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
