"""Exchanging files of the checkout for prepared ones, in a way that can be taken back from any point.

No file of the checkout is ever written to. An old file is renamed into a store and a new one is renamed out of it, so
taking a change back needs no free space. How far a swap has come is not recorded. It is read from the files, each of
which has the mark of the old file, the mark of the new one, or some other mark because the user has edited it.
"""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ramet.supervisor.errors import RametError

FOLDER = "folder"  # the mark of every folder


@dataclass(frozen=True)
class Change:
    """What happens at one path. `old` and `new` are marks, and None means that nothing is there."""

    path: str
    old: str | None
    new: str | None
    slot: str  # where the two files are kept while they are not in the checkout, relative to its root


class ChangedMeanwhile(RametError):
    """A path is no longer as it was when its change was prepared."""

    def __init__(self, change: Change) -> None:
        super().__init__(f"{change.path} was changed by something else meanwhile")


def mark(path: Path) -> str | None:
    """Return a text that a rename leaves alone and any edit changes, or None if there is no such file."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return FOLDER
    content = ""
    if stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    elif stat.S_ISREG(status.st_mode):
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{status.st_mode:o} {status.st_mtime_ns} {content}"


def folders_above(path: str) -> list[str]:
    """Return the folders that lead to a relative path, from the outermost inwards."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents[:-1])]


def is_reachable(root: Path, path: str) -> bool:
    """Return whether real folders, and no link, lead from `root` to `path`."""
    return all(is_folder(root / folder) for folder in folders_above(path))


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def is_file_or_link(root: Path, path: str) -> bool:
    """Return whether something that is no folder is at a path beneath `root`."""
    return is_reachable(root, path) and os.path.lexists(root / path) and not is_folder(root / path)


def mark_in(root: Path, path: str) -> str | None:
    """Return the mark of a path beneath `root`. What lies behind a link does not count as being there."""
    return mark(root / path) if is_reachable(root, path) else None


def files_beneath(folder: Path) -> Iterator[Path]:
    """Yield everything beneath the folder that is not itself a folder."""
    waiting = [folder]
    while waiting:
        for path in waiting.pop().iterdir():
            if is_folder(path):
                waiting.append(path)
            else:
                yield path


class Swap:
    """Makes a set of changes in the checkout at `root`, or takes them back. Both can be repeated after a kill."""

    def __init__(self, root: Path, changes: Sequence[Change]) -> None:
        self._root = root
        self._changes = sorted(changes, key=lambda change: change.path)  # a folder comes before what it holds

    def make(self) -> None:
        """Make the changes that have not been made yet. Raise if one of their files is not as it was."""
        # Removals come first, since they may free a name for a folder, or for the same name in another case.
        for change in reversed(self._changes):
            if change.new is None:
                self._take_out(change)
        for change in self._changes:
            if change.new is not None:
                self._take_out(change)
                self._put_in(change)

    def take_back(self, spared: Collection[str] = ()) -> list[str]:
        """Put back what was there, except at the `spared` paths. Return the paths that stay as the user has them."""
        changes = [change for change in self._changes if change.path not in spared]
        for change in reversed(changes):
            self._remove_new(change)
        kept = [change.path for change in changes if self._is_left(change)]
        for change in changes:
            if os.path.lexists(self._old_file(change)) and not self._put_back(change):
                kept.append(change.path)
        return sorted({*kept, *(change.path for change in self._changes if change.path in spared)})

    def has_edited_new_file(self) -> bool:
        """Return whether the user has edited a file that the swap had put in."""
        # Without its store, as after `git clean`, there is no telling which files those are.
        if not all((self._root / change.slot).parent.exists() for change in self._changes):
            return False
        return any(
            self._is_in(change) and mark_in(self._root, change.path) != change.new
            for change in self._changes
            if change.new not in (None, FOLDER)
        )

    def remove_empty_folders(self, spared: Collection[str] = ()) -> None:
        """Remove the folders that the changes have emptied, as git does."""
        for change in reversed(self._changes):
            if change.new is None:
                for folder in reversed(folders_above(change.path)):
                    if folder not in spared:
                        remove_if_empty(self._root, folder)

    def _old_file(self, change: Change) -> Path:
        return self._root / f"{change.slot}.old"

    def _is_in(self, change: Change) -> bool:
        return not os.path.lexists(self._root / change.slot)

    def _take_out(self, change: Change) -> None:
        old_file = self._old_file(change)
        if change.old is None:
            return
        if not os.path.lexists(old_file):
            if not is_reachable(self._root, change.path):
                raise ChangedMeanwhile(change)
            os.rename(self._root / change.path, old_file)
        # It is compared after the move, so that an edit cannot slip in between the two.
        if mark(old_file) != change.old or (change.old == FOLDER and any(files_beneath(old_file))):
            raise ChangedMeanwhile(change)

    def _put_in(self, change: Change) -> None:
        target = self._root / change.path
        if change.new != FOLDER and self._is_in(change):
            return
        if not is_reachable(self._root, change.path):
            raise ChangedMeanwhile(change)
        if change.new == FOLDER:
            target.mkdir(exist_ok=True)
        elif os.path.lexists(target):
            raise ChangedMeanwhile(change)
        else:
            os.rename(self._root / change.slot, target)

    def _remove_new(self, change: Change) -> None:
        if change.old is not None and not os.path.lexists(self._old_file(change)):
            return
        if change.new == FOLDER:
            remove_if_empty(self._root, change.path)
        elif change.new and self._is_in(change) and mark_in(self._root, change.path) == change.new:
            (self._root / change.path).unlink()

    def _is_left(self, change: Change) -> bool:
        """Return whether a new file is still in the checkout, with no old file to put in its place."""
        if change.new in (None, FOLDER) or not self._is_in(change) or os.path.lexists(self._old_file(change)):
            return False
        return mark_in(self._root, change.path) != change.old

    def _put_back(self, change: Change) -> bool:
        """Put the old file back, unless something of the user's has taken its place. Return whether it was."""
        target = self._root / change.path
        for folder in folders_above(change.path):
            if not os.path.lexists(self._root / folder):
                (self._root / folder).mkdir()
            elif not is_folder(self._root / folder):
                return False
        if os.path.lexists(target):
            return False
        os.rename(self._old_file(change), target)
        return True


def remove_if_empty(root: Path, folder: str) -> None:
    """Remove an empty folder of the checkout, unless this process is in it, as the user's shell then is too."""
    with suppress(OSError):
        if is_reachable(root, folder) and not (root / folder).samefile(os.curdir):
            (root / folder).rmdir()
