"""Giving a worktree its dependency folders and build folders, from the user's checkout or from layers."""

import os
from pathlib import Path

from ramet.sandbox.backend import Backend
from ramet.sandbox.policy import Mount
from ramet.supervisor.worktrees.contents import Contents
from ramet.supervisor.worktrees.disk import clone
from ramet.supervisor.worktrees.layers import Environment


class Lending:
    """Puts the untracked paths of an environment into worktrees. Each `folder` is a workspace's."""

    def __init__(self, contents: Contents, backend: Backend) -> None:
        self._contents = contents
        self._backend = backend
        self._root = contents.repo.root

    def sources(self, environment: Environment) -> dict[str, Path]:
        """Return where each lent path comes from."""
        # The user may have removed a folder since the session began.
        at_hand = [path for path in self._contents.dependencies if self._contents.is_at_hand(path)]
        sources = {path: (self._root / path).resolve() for path in at_hand}
        for layer in environment.layers:
            for path in layer.paths:
                sources.pop(path, None)
                if (layer.tree / path).exists():
                    sources[path] = layer.tree / path
        return {path: source for path, source in sources.items() if path not in environment.omitted}

    def place(self, folder: Path, commit: str, environment: Environment) -> None:
        """Make the copies and the mount points in a tree that has no link in the way."""
        self._contents.place_copies(folder / "tree")
        sources = self.sources(environment)
        for path in self._contents.unobstructed(commit, list(sources)):
            target = folder / "tree" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if self._is_mounted(path, sources[path], environment):
                target.mkdir(exist_ok=True)
            else:
                clone(sources[path], target)

    def mounts(self, folder: Path, environment: Environment) -> list[Mount]:
        """Return the copy-on-write mounts in the worktree."""
        mounts = []
        for path, source in self.sources(environment).items():
            place = folder / "tree" / path
            is_in_place = os.path.realpath(place) == str(place) and os.path.isdir(place)
            if is_in_place and self._is_mounted(path, source, environment):
                layer = folder / "layers" / f"tree-{path.replace('%', '%25').replace('/', '%2F')}"
                mounts.append(Mount(source, self._root / path, layer=layer))
        return mounts

    def _is_mounted(self, path: str, source: Path, environment: Environment) -> bool:
        return self._backend.mounts and source.is_dir() and path not in environment.copied
