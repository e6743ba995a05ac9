"""Private copies of lent folders, and making a used one as good as new.

Each entry of a copy has a stamp: its inode and change time, and those of its original. No program can set either, so an
entry whose stamp still holds is what a new copy would be, wherever a task has moved it in between. Restoring a copy
therefore costs two `lstat`s for each entry, and copies only what a task has touched or the user has replaced.
"""

import marshal
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.worktrees.disk import clone, remove, remove_attributes

# It may rewrite a file or a link that was just copied, and returns whether it did.
Adjust = Callable[[str], bool]
_Stamp = tuple[int, int, int, int]
# The user has removed an original meanwhile, or may not read it themselves.
_OUT_OF_REACH = (FileNotFoundError, NotADirectoryError, PermissionError)


def copy_file(source: str, target: str, adjust: Adjust) -> bool:
    """Copy a file or a link with its mode and times. Return whether the copy is there, and is as its original."""
    try:
        mode = os.lstat(source).st_mode
        if not stat.S_ISREG(mode) and not stat.S_ISLNK(mode):
            return False
        shutil.copy2(source, target, follow_symlinks=False)
    except _OUT_OF_REACH:
        return False
    return not adjust(target)


class FolderCopy:
    """The copy of the folder `source` at `target`. Its stamps are kept in `stamps_file`."""

    def __init__(self, source: Path, target: Path, stamps_file: Path, adjust: Adjust) -> None:
        self._source = source
        self._target = target
        self._stamps_file = stamps_file
        self._adjust = adjust
        self._earlier: dict[str, _Stamp] | None = None  # None while the copy is new
        self._stamps: dict[str, _Stamp] = {}

    def make(self) -> None:
        """Make the copy, as a clone where the file system can."""
        # What `cp` could not copy is tried again below, where an error has a number that tells its cause.
        with suppress(TaskFailure):
            clone(self._source, self._target)
        self._target.mkdir(exist_ok=True)
        self._complete()

    def restore(self, earlier_stamps: Path, used_since: int) -> None:
        """Undo all that was done to the copy. A task has had it since the time `used_since`."""
        stamps: dict[str, _Stamp] = marshal.loads(earlier_stamps.read_bytes())
        # Where the clock is coarse, a write just after the copying leaves the change time as it was.
        self._earlier = {path: stamp for path, stamp in stamps.items() if stamp[-1] < used_since}
        self._complete()

    def _complete(self) -> None:
        pending = [""]
        while pending:
            pending += self._complete_folder(pending.pop())
        self._stamps_file.parent.mkdir(exist_ok=True)
        self._stamps_file.write_bytes(marshal.dumps(self._stamps))

    def _complete_folder(self, folder: str) -> list[str]:
        """Make the entries of one folder match, and return the folders among them. Each path begins with a slash."""
        source = f"{self._source}{folder}"
        target = f"{self._target}{folder}"
        try:
            original = os.stat(source)
            originals = _entries(source)
        except _OUT_OF_REACH:
            remove(Path(target))
            return []
        copy = os.lstat(target)
        is_intact = self._is_intact(folder, original, copy) and copy.st_mode & stat.S_IRWXU == stat.S_IRWXU
        if not is_intact:
            os.chmod(target, stat.S_IRWXU)
            remove_attributes(target)
        copies = _entries(target)
        for name in copies.keys() - originals.keys():
            remove(Path(target, name))
        for name, status in originals.items():
            self._complete_entry(f"{folder}/{name}", status, copies.get(name))
        if not is_intact or os.lstat(target).st_mtime_ns != original.st_mtime_ns:
            with suppress(FileNotFoundError):
                shutil.copystat(source, target)
            # Its own entries may have to be restored next, and its owner could allow that anyway.
            os.chmod(target, stat.S_IMODE(original.st_mode) | stat.S_IRWXU)
        self._stamps[folder] = _stamp(original, os.lstat(target))
        return [f"{folder}/{name}" for name, status in originals.items() if stat.S_ISDIR(status.st_mode)]

    def _complete_entry(self, path: str, original: os.stat_result, copy: os.stat_result | None) -> None:
        """Make one entry match. A folder only has to be there, since its turn comes later."""
        target = f"{self._target}{path}"
        is_folder = stat.S_ISDIR(original.st_mode)
        if copy and is_folder and stat.S_ISDIR(copy.st_mode):
            return
        # An adjusted file gets no stamp, since it names this worktree and the next task's has another path.
        if copy and self._is_intact(path, original, copy):
            if self._earlier is not None or not self._adjust(target):
                self._stamps[path] = _stamp(original, copy)
            return
        if copy:
            remove(Path(target))
        if is_folder:
            os.mkdir(target)
        elif copy_file(f"{self._source}{path}", target, self._adjust):
            self._stamps[path] = _stamp(original, os.lstat(target))

    def _is_intact(self, path: str, original: os.stat_result, copy: os.stat_result) -> bool:
        if self._earlier is not None:
            return self._earlier.get(path) == _stamp(original, copy)
        # Only `cp` has written it. That may have stopped half-way, and the original may have changed since.
        is_alike = original.st_mode == copy.st_mode and original.st_mtime_ns == copy.st_mtime_ns
        is_whole = stat.S_ISDIR(copy.st_mode) or original.st_size == copy.st_size
        return is_alike and is_whole and original.st_ctime_ns <= copy.st_ctime_ns


def _stamp(original: os.stat_result, copy: os.stat_result) -> _Stamp:
    return (original.st_ino, original.st_ctime_ns, copy.st_ino, copy.st_ctime_ns)


def _entries(folder: str) -> dict[str, os.stat_result]:
    found = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                found[entry.name] = entry.stat(follow_symlinks=False)
    return found
