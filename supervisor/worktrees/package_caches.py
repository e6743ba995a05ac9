"""The package and compiler caches of a session's workspaces. Each `folder` is a workspace's."""

from collections.abc import Iterable
from pathlib import Path

from ramet.sandbox.backend import Backend
from ramet.sandbox.caches import Caches
from ramet.sandbox.policy import Mount
from ramet.supervisor.worktrees.layers import Environment


class PackageCaches:
    """Shows each workspace the user's caches with those of its layers, and keeps its writes to itself."""

    def __init__(self, backend: Backend, avoid: Iterable[Path]) -> None:
        self._caches = Caches(overlay=backend.overlay, avoid=avoid)

    def place(self, folder: Path, environment: Environment) -> None:
        """Prepare the caches of a new workspace. This blocks."""

    def mounts(self, folder: Path, environment: Environment) -> list[Mount]:
        return self._caches.mounts(folder / "layers")

    def variables(self, folder: Path, temp: Path, environment: Environment) -> dict[str, str]:
        """Return the variables that tell each tool where its cache is."""
        return self._caches.environment(temp)

    def move_into_layer(self, folder: Path, layer: Path) -> None:
        """Move what a stopped workspace wrote to its caches to the `home` of the unfinished `layer`. This blocks."""
