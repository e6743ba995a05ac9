"""Standing in for an overlay: one private folder that has what several read-only caches have.

What a tool never writes into, such as a downloaded archive, becomes a link. The indexes and lock files around it are
copied, so that the tool can add to them. A layer may hold anything, so nothing here recurses or follows a link.
"""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from ramet.sandbox.caches import Cache


class Source(Struct, frozen=True, kw_only=True):
    """A cache of the user's or of a layer's."""

    folder: Path
    seen_at: Path  # where the sandbox has it, and so where the links lead
    parts: tuple[str, ...]  # patterns of what to take
    hidden: Collection[str] = ()  # paths in it to leave out
    # A folder that no other source has becomes one link. That is quick, but nothing can be added to that folder.
    links_whole_folders: bool = False

    def offers(self, path: str) -> bool:
        """Return whether `path` lies in one of the parts, or on the way to one."""
        if path in self.hidden:
            return False
        names = path.split("/")
        return any(all(map(fnmatchcase, names, part.split("/"))) for part in self.parts)


def fill(target: Path, cache: Cache, sources: Sequence[Source]) -> None:
    """Fill the empty folder `target`. Of two sources that have a path, the earlier wins."""
    immutable = re.compile(cache.immutable)
    skipped = re.compile(cache.skipped)
    pending = [("", sources)]
    while pending:
        parent, holders = pending.pop()
        for path, found in _entries(parent, holders).items():
            if skipped.fullmatch(path):
                continue
            source, entry = found[0]
            place = f"{target}/{path}"
            is_linked = immutable.fullmatch(path) is not None
            # What cannot be read is lost to this workspace, and a tool gets it again if it can.
            with suppress(OSError):
                if entry.is_symlink():
                    os.symlink(os.readlink(entry.path), place)
                elif is_linked or (entry.is_dir() and len(found) == 1 and source.links_whole_folders):
                    os.symlink(f"{source.seen_at}/{path}", place)
                elif entry.is_dir():
                    os.mkdir(place)
                    folders = [holder for holder, its_entry in found if its_entry.is_dir(follow_symlinks=False)]
                    pending.append((f"{path}/", folders))
                elif entry.is_file():
                    _copy_whole(entry.path, place)


def add_users_settings(target: Path, cache: Cache, users: Source) -> None:
    """Give `target` the settings and the programs that lie beside the user's cache."""
    for name in os.listdir(users.folder):
        is_wanted = any(fnmatchcase(name, pattern) for pattern in cache.beside)
        if not is_wanted or name in cache.kept or name in users.hidden:
            continue
        original = users.folder / name
        with suppress(OSError):
            if original.is_symlink():
                (target / name).symlink_to(os.path.realpath(original))
            elif original.is_file() and not os.access(original, os.X_OK):
                # An install may have its own settings mounted here, and nothing can be mounted on a link.
                _copy_whole(str(original), str(target / name))
            else:
                (target / name).symlink_to(users.seen_at / name)


def remove_unwritten(folder: Path, filled_at: int) -> None:
    """Remove what has not changed since the change time `filled_at`, which leaves what the workspace wrote."""
    pending = [str(folder)]
    old_folders = []
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as listing:
            for entry in list(listing):
                is_old = entry.stat(follow_symlinks=False).st_ctime_ns <= filled_at
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                    if is_old:
                        old_folders.append(entry.path)
                elif is_old:
                    os.unlink(entry.path)
    for path in reversed(old_folders):
        with suppress(OSError):
            os.rmdir(path)


def _entries(parent: str, sources: Sequence[Source]) -> dict[str, list[tuple[Source, os.DirEntry[str]]]]:
    """Return the paths in the folder `parent`, each with the sources that offer it."""
    found: dict[str, list[tuple[Source, os.DirEntry[str]]]] = {}
    for source in sources:
        with suppress(OSError), os.scandir(f"{source.folder}/{parent}") as listing:
            for entry in listing:
                path = parent + entry.name
                if source.offers(path):
                    found.setdefault(path, []).append((source, entry))
    return found


def _copy_whole(original: str, copy: str) -> None:
    """Copy a file with its times, or leave nothing. A tool would believe half a file."""
    try:
        shutil.copy2(original, copy)
    except OSError:
        os.unlink(copy)
        raise
