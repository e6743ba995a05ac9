"""Copying and removing whole folders."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.text import tail

# Each shares the data with the original where the file system can. The second does nothing else.
_CLONE = ("cp", "-cpR") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
CLONE_ONLY = ("cp", "-c") if sys.platform == "darwin" else ("cp", "--reflink=always")
_REMOVERS = 4
_MAX_PIECES = 2000


def clone(source: Path, target: Path) -> None:
    """Copy a folder, sharing its data with the original where the file system can."""
    done = subprocess.run([*_CLONE, source, target], capture_output=True, text=True)
    if done.returncode:
        raise TaskFailure(f"{source} could not be cloned: {tail(done.stderr, 3)}", cause=Cause.MACHINE)


def remove_tree(folder: Path) -> None:
    """Remove a folder, even if a child or an overlay has taken permissions away. Symlinks are not followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    with suppress(OSError):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(folder)


def remove(path: Path) -> None:
    """Remove a folder or a file, if there is one."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def remove_large(folders: Sequence[Path]) -> None:
    """Remove large folders with several `rm`s at once, since most of the time goes in waiting for the disk."""
    pieces = [os.fspath(path) for folder in folders for path in folder.glob("*/*/*") if path.resolve() == path]
    if shutil.which("rm"):
        removers = []
        for first in range(min(len(pieces), _REMOVERS)):
            share = pieces[first:_MAX_PIECES:_REMOVERS]
            removers.append(subprocess.Popen(["rm", "-rf", "--", *share], stderr=subprocess.DEVNULL))
        for remover in removers:
            remover.wait()
    for folder in folders:
        remove_tree(folder)
