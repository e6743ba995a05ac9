"""Letting package managers write to their caches, and leaving the user's as they are."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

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
_UNMOVABLE = (".m2",)


class Caches:
    """Each is copy-on-write at its usual place if it can be, and otherwise starts empty in the temp folder."""

    def __init__(self, *, overlay: bool, avoid: Iterable[Path]) -> None:
        """No folder is layered that holds, or lies in, one to `avoid`."""
        home, avoid = Path.home(), list(avoid)
        places = {name: Path(os.environ.get(name) or home / usual) for name, usual in (_CACHES | _STORES).items()}
        found = {name: place.resolve() for name, place in places.items() if os.path.isdir(place)}
        self._layered: list[Path] = []
        if overlay:
            # The kernel refuses to layer a folder that has a mount point in it.
            obstacles = [*avoid, *_mount_points()]
            for folder in sorted({*found.values(), *((home / name).resolve() for name in _UNMOVABLE)}):
                blocked = within(folder, [*avoid, *self._layered]) or any(folder in path.parents for path in obstacles)
                if os.path.isdir(folder) and not blocked:
                    self._layered.append(folder)
        self._kept = {name: place for name, place in found.items() if name in _STORES or within(place, self._layered)}

    def mounts(self, layers: Path) -> list[Mount]:
        return [Mount(folder, folder, layer=layers / f"cache-{number}") for number, folder in enumerate(self._layered)]

    def environment(self, temp: Path) -> dict[str, str]:
        return {name: str(self._kept.get(name, temp / ".home" / usual)) for name, usual in (_CACHES | _STORES).items()}


def _mount_points() -> list[Path]:
    with open("/proc/self/mounts", "rb") as table:
        names = [line.split()[1] for line in table]
    return [Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), name))) for name in names]
