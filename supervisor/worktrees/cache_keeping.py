"""Choosing, of what a workspace wrote to a package cache, the parts that hold for other commits too."""

import os
import re
import stat
from pathlib import Path

from ramet.sandbox.caches import EVERYTHING, MAVEN, NUGET, Cache
from ramet.supervisor.worktrees.disk import files_in, read_small_file, remove

# Maven notes each file as `NAME>REPOSITORY=`, and names no repository for one that `mvn install` wrote.
_MAVEN_INSTALLED = re.compile(rb">=\s*$", re.MULTILINE)
_NUGET_DOWNLOADED = re.compile(rb'"source":\s*"https?:')


def move_kept_parts(cache: Cache, written: Path, target: Path, *, is_install: bool) -> None:
    """Move the parts that have a file in them. A link is left behind, since a mount would follow it."""
    for source in _kept_parts(cache, written, is_install=is_install):
        if os.path.realpath(source) != str(source) or not source.is_dir():
            continue
        source.chmod(stat.S_IRWXU)  # a folder that cannot be written cannot be moved
        _remove_local_packages(cache, source.relative_to(written), source)
        if any(files_in(source)):
            place = target / source.relative_to(written)
            place.parent.mkdir(parents=True, exist_ok=True)
            source.rename(place)


def _kept_parts(cache: Cache, written: Path, *, is_install: bool) -> list[Path]:
    patterns = cache.kept
    if is_install:
        patterns += cache.environments
    if patterns == EVERYTHING:
        return [written]
    return [path for pattern in patterns for path in written.glob(pattern)]


def _remove_local_packages(cache: Cache, part: Path, folder: Path) -> None:
    """Remove the packages that were built on this machine, from the stores that keep those among their downloads."""
    local = set()
    if cache is MAVEN and part.name == "repository":
        for file in map(Path, files_in(folder)):
            if file.name == "maven-metadata-local.xml":
                local.add(file)
            elif file.suffix in (".pom", ".jar") or file.name == "_remote.repositories":
                origins = read_small_file(file.with_name("_remote.repositories"))
                if not origins or _MAVEN_INSTALLED.search(origins):
                    local.add(file.parent)
    elif cache is NUGET:
        for file in map(Path, files_in(folder)):
            if file.name == ".nupkg.metadata" and not _NUGET_DOWNLOADED.search(read_small_file(file)):
                local.add(file.parent)
    for path in sorted(local, reverse=True):
        remove(path)
