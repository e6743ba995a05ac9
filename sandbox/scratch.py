"""Keeping a child's scratch files private where its temp folder cannot be mounted at /tmp.

Programs find their scratch folder in three ways. Most read `$TMPDIR`, some read a variable of their own, and on macOS
some ask the system. Each way is led to a folder that no other child can reach.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ramet.sandbox import darwin
from ramet.sandbox.policy import Access, Mount, Spec

_LINKS = Path("/tmp")
# /usr/bin/git, cc and python3 look up the real program in this file. Whoever can write it chooses what they run.
_XCRUN_CACHE = "xcrun_db"


def variables(temp: Path) -> dict[str, str]:
    """Return the variables for the programs that ignore `$TMPDIR`: zsh, Claude Code and xcrun."""
    return {"TMPPREFIX": str(temp / "zsh"), "CLAUDE_CODE_TMPDIR": str(temp), "xcrun_db": str(temp / _XCRUN_CACHE)}


def copy_xcrun_cache(temp: Path) -> None:
    """Give a new temp folder a copy of the user's xcrun cache. Without one, the first `git` can take seconds."""
    for folder in darwin.user_folders():
        with suppress(OSError):
            shutil.copyfile(folder / _XCRUN_CACHE, temp / _XCRUN_CACHE)


def system_folders(temp: Path) -> list[Path]:
    """Return the folders that macOS names to the child whose temp folder is `temp`. The caller removes them."""
    return [folder / _short_name(temp) for folder in darwin.user_folders()]


@contextmanager
def private_scratch(spec: Spec, temp: Path) -> Iterator[Spec]:
    """Give `spec` a `$TMPDIR` that is short enough to hold a socket, and system folders of its own."""
    folders = system_folders(temp)
    for folder in folders:
        folder.mkdir(mode=0o700, exist_ok=True)
    mounts = tuple(Mount(folder, folder, Access.WRITE) for folder in folders)
    with _short_path(temp) as short:
        env = {**spec.env, **variables(short), "TMPDIR": str(short)}
        if folders:
            # The system adds this name to each folder that it gives out.
            env["DIRHELPER_USER_DIR_SUFFIX"] = _short_name(temp)
        yield replace(spec, env=env, mounts=spec.mounts + mounts)


def _short_name(temp: Path) -> str:
    """Return a name that stays the same when a worker is started again, since `setup` may have written it down."""
    return f"ramet-{hashlib.sha256(bytes(temp)).hexdigest()[:12]}"


@contextmanager
def _short_path(temp: Path) -> Iterator[Path]:
    """Give a link to `temp`, or `temp` itself if no link can be made. A crash may have left the link in place."""
    link = _LINKS / _short_name(temp)
    with suppress(OSError):
        link.symlink_to(temp)
    if not _is_own_link(link, temp):
        yield temp
        return
    try:
        yield link
    finally:
        with suppress(OSError):
            link.unlink()


def _is_own_link(link: Path, target: Path) -> bool:
    """Return whether `link` leads to `target` and is the user's. Anyone else could point it elsewhere later."""
    try:
        return link.lstat().st_uid == os.geteuid() and link.readlink() == target
    except OSError:
        return False
