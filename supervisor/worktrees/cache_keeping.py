"""Choosing, of what a workspace wrote to a package cache, the parts that hold for other commits too."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ramet.sandbox.caches import EVERYTHING, MAVEN, NUGET, Cache
from ramet.supervisor.worktrees.disk import remove

_MAX_NOTE_BYTES = 1 << 16
# Maven notes each file as `NAME>REPOSITORY=`, and names no repository for one that `mvn install` wrote.
_MAVEN_INSTALLED = re.compile(rb">=\s*$", re.MULTILINE)
_NUGET_DOWNLOADED = re.compile(rb'"source":\s*"https?:')


def move_kept_parts(cache: Cache, written: Path, target: Path, *, is_install: bool) -> None:
    """Move the parts that have a file in them. A link is left behind, since a mount would follow it."""
    patterns = cache.kept + cache.environments if is_install else cache.kept
    sources = [written] if patterns == EVERYTHING else [path for part in patterns for path in written.glob(part)]
    for source in sources:
        if os.path.realpath(source) != str(source) or not source.is_dir():
            continue
        source.chmod(stat.S_IRWXU)  # a folder that cannot be written cannot be moved
        _remove_local_packages(cache, source.relative_to(written), source)
        if any(_files_in(source)):
            place = target / source.relative_to(written)
            place.parent.mkdir(parents=True, exist_ok=True)
            source.rename(place)


def _remove_local_packages(cache: Cache, part: Path, folder: Path) -> None:
    """Remove the packages that were built on this machine, from the stores that keep those among their downloads."""
    local = set()
    if cache is MAVEN and part.name == "repository":
        for file in _files_in(folder):
            if file.name == "maven-metadata-local.xml":
                local.add(file)
            elif file.suffix in (".pom", ".jar") or file.name == "_remote.repositories":
                origins = _read_note(file.with_name("_remote.repositories"))
                if not origins or _MAVEN_INSTALLED.search(origins):
                    local.add(file.parent)
    elif cache is NUGET:
        for file in _files_in(folder):
            if file.name == ".nupkg.metadata" and not _NUGET_DOWNLOADED.search(_read_note(file)):
                local.add(file.parent)
    for path in sorted(local, reverse=True):
        remove(path)


def _read_note(file: Path) -> bytes:
    """Return the start of a regular file, and nothing for whatever else a workspace may have left there."""
    if file.is_symlink() or not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(_MAX_NOTE_BYTES)


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield all but the folders, at any depth. No link is followed."""
    pending = [str(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    yield Path(entry.path)
