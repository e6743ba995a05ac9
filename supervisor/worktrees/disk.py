"""Copying, reading, measuring and removing whole folders.

A child may have left anything in them, so nothing here recurses or follows a link.
"""

import errno
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.errors import FULL_DISK_ERRNOS, Cause, DiskFull, TaskFailure
from ramet.supervisor.text import tail

# Each shares the data with the original where the file system can. The second does nothing else.
_CLONE = ("cp", "-cpR") if sys.platform == "darwin" else ("cp", "-a", "--no-preserve=ownership", "--reflink=auto")
CLONE_ONLY = ("cp", "-c") if sys.platform == "darwin" else ("cp", "--reflink=always")
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_REMOVERS = 16
_PIECE_DEPTH = 3
_MAX_PIECES = 2000
_SMALL_FILE_BYTES = 1 << 16


def clone(source: Path, target: Path) -> None:
    """Copy a folder, sharing its data with the original where the file system can."""
    env = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run([*_CLONE, source, target], capture_output=True, text=True, errors="replace", env=env)
    if not done.returncode:
        return
    if any(line.endswith(os.strerror(number)) for line in done.stderr.splitlines() for number in FULL_DISK_ERRNOS):
        raise DiskFull
    raise TaskFailure(f"{source} could not be cloned: {tail(done.stderr, 3)}", cause=Cause.MACHINE)


def has_only_folders_above(top: Path, path: str) -> bool:
    """Return whether no link and no file is on the way from `top` to a path in it. The way need not be there."""
    return all(stat.S_ISDIR(mode) for _, mode in _way(top, path))


def open_way(top: Path, path: str) -> bool:
    """Do as `has_only_folders_above`, and give back the permissions that a child has taken from those folders."""
    for folder, mode in _way(top, path):
        if not stat.S_ISDIR(mode):
            return False
        if mode & stat.S_IRWXU != stat.S_IRWXU:
            folder.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
    return True


def _way(top: Path, path: str) -> Iterator[tuple[Path, int]]:
    """Yield `top` and each place after it on the way to a path, with its mode, for as long as they exist."""
    for parent in reversed(Path(path).parents):
        try:
            mode = os.lstat(top / parent).st_mode
        except FileNotFoundError:
            return
        yield top / parent, mode


def remove_attributes(folder: str) -> None:
    """Remove a folder's extended attributes, among which are its access control lists."""
    if sys.platform == "linux":
        names = []
        # Some file systems have none, and refuse the question.
        with suppress(OSError):
            names = os.listxattr(folder)
        for name in names:
            if not name.startswith("security."):
                os.removexattr(folder, name)


def files_in(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yield all but the folders, at any depth. Those that cannot be reached by their paths are passed over."""
    pending = [os.fspath(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    yield entry


def tree_size(folder: Path) -> int:
    """Return the bytes of the `files_in` a folder."""
    total = 0
    for entry in files_in(folder):
        with suppress(OSError):
            total += entry.stat(follow_symlinks=False).st_size
    return total


def read_small_file(file: Path) -> bytes:
    """Return the start of a regular file, and nothing for whatever else a workspace may have left there."""
    if file.is_symlink() or not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(_SMALL_FILE_BYTES)


def remove_tree(folder: Path) -> None:
    """Remove a folder if there is one, whatever its depth, the length of its paths and its permissions."""
    try:
        fd = _open_folder(os.fspath(folder), None)
    except FileNotFoundError:
        return
    try:
        # Only one folder is open at a time. Each level has a folder's identity, and the folders that are still in it.
        levels = [(os.fstat(fd), _remove_files(fd))]
        while levels[0][1]:
            if inner := levels[-1][1]:
                fd, left = _open_folder(inner[-1], fd), fd
                os.close(left)
                levels.append((os.fstat(fd), _remove_files(fd)))
            else:
                fd, left = os.open("..", _FOLDER_FLAGS, dir_fd=fd), fd
                os.close(left)
                levels.pop()
                identity, inner = levels[-1]
                if not os.path.samestat(identity, os.fstat(fd)):
                    raise OSError(errno.EBUSY, "A folder was moved while it was being removed", os.fspath(folder))
                os.rmdir(inner.pop(), dir_fd=fd)
    finally:
        os.close(fd)
    folder.rmdir()


def _open_folder(name: str, parent: int | None) -> int:
    """Open a folder, with the permissions that it takes to empty it. A child or an overlay may have taken them away."""
    status = os.lstat(name, dir_fd=parent)
    if stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(name, stat.S_IRWXU, dir_fd=parent)
    return os.open(name, _FOLDER_FLAGS, dir_fd=parent)


def _remove_files(fd: int) -> list[str]:
    """Remove all but the folders from an open folder, and return the names of those."""
    with os.scandir(fd) as listing:
        entries = list(listing)
    folders = []
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            folders.append(entry.name)
        else:
            with suppress(FileNotFoundError):
                os.unlink(entry.name, dir_fd=fd)
    return folders


def remove(path: Path) -> None:
    """Remove a folder or a file, if there is one."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def remove_large(folders: Sequence[Path]) -> None:
    """Remove large folders with several `rm`s at once, since most of the time goes in waiting for the disk."""
    pieces = [os.fspath(folder) for folder in folders]
    for _ in range(_PIECE_DEPTH):
        pieces = [inner for piece in pieces for inner in _paths_in(piece)]
    if shutil.which("rm"):
        removers = []
        for first in range(min(len(pieces), _REMOVERS)):
            share = pieces[first:_MAX_PIECES:_REMOVERS]
            removers.append(subprocess.Popen(["rm", "-rf", "--", *share], stderr=subprocess.DEVNULL))
        for remover in removers:
            remover.wait()
    for folder in folders:
        remove_tree(folder)


def _paths_in(folder: str) -> list[str]:
    """Return the paths in a folder. A file, a link and a folder that cannot be read have none."""
    if not os.path.islink(folder):
        with suppress(OSError):
            return [os.path.join(folder, name) for name in os.listdir(folder)]
    return []
