"""Letting package managers write to their caches, and leaving the user's as they are."""

import os
from collections.abc import Iterable
from pathlib import Path

from ramet.sandbox.aliases import host_mounts
from ramet.sandbox.policy import Mount, within

# The variable that names each folder, and its usual place in the home folder.
_CACHES = {"XDG_CACHE_HOME": ".cache", "npm_config_cache": ".npm"}
# Builds read their dependencies from these, so a read-only one is worth more than an empty one.
_STORES = {
    "CARGO_HOME": ".cargo",
    "GOMODCACHE": "go/pkg/mod",
    "GRADLE_USER_HOME": ".gradle",
    "PNPM_HOME": ".local/share/pnpm",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "NUGET_PACKAGES": ".nuget/packages",
}
_USUAL_PLACES = _CACHES | _STORES
# No variable can move these.
_UNMOVABLE = (".m2",)


class Caches:
    """The package caches that a sandbox sees.

    Each is copy-on-write at its usual place if it can be. Otherwise a store stays read-only, and any other cache
    starts empty in the temp folder.
    """

    def __init__(self, *, overlay: bool, avoid: Iterable[Path]) -> None:
        """Find the user's caches. A folder that holds, or lies in, one to `avoid` does not become copy-on-write."""
        home = Path.home()
        existing: dict[str, Path] = {}
        for variable, usual in _USUAL_PLACES.items():
            place = Path(os.environ.get(variable) or home / usual)
            if os.path.isdir(place):
                existing[variable] = place.resolve()

        self._layered: list[Path] = []
        if overlay:
            unmovable = [(home / name).resolve() for name in _UNMOVABLE]
            self._layered = _folders_to_layer({*existing.values(), *unmovable}, list(avoid))
        self._kept_in_place = {
            variable: place
            for variable, place in existing.items()
            if variable in _STORES or within(place, self._layered)
        }

    def mounts(self, layers: Path) -> list[Mount]:
        """Return the copy-on-write mounts, whose writes go to folders in `layers`."""
        return [Mount(folder, folder, layer=layers / f"cache-{number}") for number, folder in enumerate(self._layered)]

    def environment(self, temp: Path) -> dict[str, str]:
        """Return the variables that tell each package manager where its cache is."""
        return {
            variable: str(self._kept_in_place.get(variable, temp / ".home" / usual))
            for variable, usual in _USUAL_PLACES.items()
        }


def _folders_to_layer(folders: set[Path], avoid: list[Path]) -> list[Path]:
    # The kernel refuses to layer a folder that has a mount point in it.
    obstacles = [*avoid, *(mount.point for mount in host_mounts())]
    layered: list[Path] = []
    for folder in sorted(folders):
        holds_obstacle = any(folder in path.parents for path in obstacles)
        if os.path.isdir(folder) and not holds_obstacle and not within(folder, [*avoid, *layered]):
            layered.append(folder)
    return layered
