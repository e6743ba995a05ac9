"""The folders in which a project's build may leave something that speeds up the next one."""

import posixpath
import re
from collections.abc import Sequence

from ramet.supervisor.detection import typescript
from ramet.supervisor.detection.dependency_folders import names_to_lend
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.native import BUILD_FOLDERS

# Maven's `target` is not here: after any change, Maven compiles the whole module again.
_BESIDE_FILE = {
    "Cargo.toml": ("target",),
    "CMakeLists.txt": BUILD_FOLDERS,
    "meson.build": BUILD_FOLDERS,
    "Makefile": ("build", "_build", "obj"),
    "build.gradle": ("build", ".gradle"),
    "build.gradle.kts": ("build", ".gradle"),
    "settings.gradle": (".gradle",),
    "settings.gradle.kts": (".gradle",),
    "mix.exs": ("_build",),
    "Package.swift": (".build",),
}
_MAX_FOLDERS = 200
_PLAIN_PATH = re.compile(r"[\w@+. /-]{1,250}")


def possible_caches(files: ProjectFiles) -> list[str]:
    """Return the paths at which a build tool of the project may make such a folder or file, the nearest first."""
    occupied = {path[:end] for path in files.paths for end, character in enumerate(path) if character == "/"}
    found = set()
    for path in files.paths:
        folder, name = posixpath.split(path)
        found |= {posixpath.join(folder, cache) for cache in _BESIDE_FILE.get(name, ())}
    for build in typescript.builds(files):
        found |= {path for path in (*build.outputs, build.record) if path.split("/")[0] not in ("", ".", "..")}
    found -= files.paths
    lent = set(names_to_lend(list(files.dependencies)))
    usable = [path for path in found - occupied if _PLAIN_PATH.fullmatch(path) and lent.isdisjoint(path.split("/"))]
    return sorted(usable, key=lambda path: (path.count("/"), path))[:_MAX_FOLDERS]


def worth_keeping(files: ProjectFiles, paths: Sequence[str]) -> list[str]:
    """Return the paths without the parts of incomplete TypeScript builds, and without any that lies in another."""
    builds = typescript.builds(files)
    parts = {path for build in builds for path in (*build.outputs, build.record)}
    complete = {path for build in builds if build.is_among(paths) for path in (*build.outputs, build.record)}
    useful = [path for path in paths if path in complete or path not in parts]
    return [path for path in useful if not any(path.startswith(f"{other}/") for other in useful)]


def is_ignored(files: ProjectFiles, path: str) -> bool:
    """Return whether git would ignore what a build makes at one of the `possible_caches`."""
    return files.ignores(path) if is_file(path) else files.ignores_folder(path)


def is_file(path: str) -> bool:
    """Return whether one of the `possible_caches` is a file."""
    return path.endswith(typescript.RECORD_ENDING)


def builds_incrementally(check: str) -> bool:
    """Return whether the check calls a build tool that is known to start from what it built before."""
    return bool(re.search(r"(?:^|&& )(?:cargo|cmake|meson|gradle|\./gradlew|mix|swift) ", check))


def as_setting(folders: list[str]) -> tuple[str, ...]:
    """Return the entries of `caches` for these folders. A folder at the root stands for its name at any depth."""
    return tuple(path for path in folders if "/" not in path or posixpath.basename(path) not in folders)
