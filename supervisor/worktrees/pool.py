"""Files that outlast one worktree: the session's one checkout of its base, and trees that wait to be used again.

A used tree is called a spare. Before the next workspace gets it, every file whose change time is later than the tree's
checkout is removed, and git then restores what is missing. In a large repository that is much faster than a checkout.
"""

import os
import shutil
import subprocess
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import trio

from ramet.ipc.messages import HOLDS_ANYTHING
from ramet.supervisor.worktrees.disk import CLONE_ONLY, remove, remove_attributes, remove_large, remove_tree
from ramet.supervisor.worktrees.loans import LOANS_FILE

_MAX_FOLDERS_TO_CLEAN = 200
_ROOM_FOR_SPARES = 1 << 30  # a spare still holds its last task's build output
_FILE_CLOCK_LAG = 0.02  # the kernel dates files by a clock that only moves once a tick


class _Spare(NamedTuple):
    folder: Path
    commit: str
    filled_at: int  # in nanoseconds


class UsedTree(NamedTuple):
    """What git must know to restore a spare."""

    holding: str  # the commit whose files it has, all and no others, or else HOLDS_ANYTHING
    to_clean: list[str]  # the folders that may have been moved with untouched files in them


class WorktreePool:
    """The shared base checkout and the spare trees of one session."""

    def __init__(self, base: Path, spares: Path) -> None:
        self.base = base  # laid out as a workspace is
        self._base_index = base / "git" / "index"
        self.making_base = trio.Lock()
        self._folder = spares
        self._spares: list[_Spare] = []
        # The commit of each workspace that may become a spare. What a crash left may be half written, and is not here.
        self._reusable: dict[Path, str] = {}
        self._reserved = 0  # spares that a caller is about to take
        self._last_put = float("-inf")
        self._queue = trio.StrictFIFOLock()
        self._checkout_seconds = 0.0

    @property
    def has_base(self) -> bool:
        return (self.base / "filled").exists()

    def mark_base_filled(self) -> None:
        """Note that the base has all its files.

        Git rereads each file that is as new as the index, to the second, in case it was edited since. To spare it
        that, the index is given the next second, and no file is edited before then.
        """
        next_second = int(time.time()) + 1
        os.utime(self._base_index, (next_second, next_second))
        (self.base / "filled").touch()

    async def wait_until_edits_show(self) -> None:
        """Wait for the second of the base's index. Before it, git could miss an edit that keeps a file's size."""
        if self.has_base:
            seconds_left = self._base_index.stat().st_mtime - time.time()
            # The clock may have been set back.
            await trio.sleep(max(min(seconds_left, 1) + _FILE_CLOCK_LAG, 0))

    def can_clone(self) -> bool:
        """Return whether copies on this file system share their data."""
        self._folder.mkdir(exist_ok=True)
        (self._folder / "trial").write_text("x")
        trial = [*CLONE_ONLY, f"{self._folder}/trial", f"{self._folder}/clone"]
        return bool(shutil.which(CLONE_ONLY[0])) and subprocess.run(trial, capture_output=True).returncode == 0

    def mark_reusable(self, folder: Path, commit: str) -> None:
        """Keep the index of a tree in which nothing has run yet, since the child can make its own say anything."""
        shutil.copy2(folder / "git" / "index", folder / "index")
        self._reusable[folder] = commit

    def note_checkout_time(self, seconds: float) -> None:
        """Note how long a new tree took. The first ones get as long again to come back, in case tasks are short."""
        if not self._checkout_seconds:
            self._last_put = time.monotonic()
        self._checkout_seconds = seconds

    def put(self, folder: Path) -> None:
        """Keep the tree of a workspace whose work is saved and whose processes are dead."""
        commit = self._reusable.pop(folder, None)
        if commit is None or shutil.disk_usage(folder).free <= _ROOM_FOR_SPARES:
            return
        # The index's change time says when the tree was filled, and a rename would move it.
        filled_at = (folder / "index").stat().st_ctime_ns
        spare = self._folder / os.urandom(8).hex()
        spare.mkdir(parents=True)
        for name in ("tree", "index", LOANS_FILE, "stamps"):
            if (folder / name).exists():
                (folder / name).rename(spare / name)
        self._spares.append(_Spare(spare, commit, filled_at))
        self._last_put = time.monotonic()

    @asynccontextmanager
    async def waiting_for_spare(self) -> AsyncIterator[None]:
        """Enter this around `take`. While trees come back faster than one can be made, it waits for the next."""
        async with self._queue:
            while len(self._spares) <= self._reserved and time.monotonic() < self._last_put + self._checkout_seconds:
                await trio.sleep(0.01)
        self._reserved += 1
        try:
            yield
        finally:
            self._reserved -= 1

    def take(self, folder: Path, reclaim: Callable[[Path, int], bool]) -> UsedTree | None:
        """Give a workspace a used tree, less all that was touched since it was filled. Git then restores that.

        `reclaim` first takes out what was lent. It is given the spare and that time, and may refuse the tree.
        Return None if there is no tree to give.
        """
        try:
            spare, commit, filled_at = self._spares.pop()
        except IndexError:
            return None
        try:
            tree = spare / "tree"
            if not reclaim(spare, filled_at):
                return None
            to_clean, files_left = _remove_touched(str(tree), filled_at)
            remove(tree / ".git")
            is_whole = not to_clean and files_left == _count_entries(spare / "index")
            # Git rereads each file that is as new as the index, in case it was edited since. None that is left was.
            os.utime(spare / "index")
            for name in ("tree", "index"):
                (spare / name).rename(folder / name)
            if len(to_clean) > _MAX_FOLDERS_TO_CLEAN:
                return UsedTree(HOLDS_ANYTHING, ["."])
            return UsedTree(commit if is_whole else HOLDS_ANYTHING, [os.path.relpath(path, tree) for path in to_clean])
        except (OSError, RecursionError):
            return None
        finally:
            # What another task left is no reason to fail this one.
            with suppress(OSError):
                remove_tree(spare)

    def clear(self, *, base_too: bool) -> None:
        """Remove the spares, and the base if `base_too`."""
        self._spares.clear()
        folders = [self._folder]
        if base_too:
            (self.base / "filled").unlink(missing_ok=True)
            folders.append(self.base)
        remove_large([folder for folder in folders if folder.exists()])


def _count_entries(index: Path) -> int:
    """Return the number of entries in a git index, which bytes 8 to 11 hold."""
    with index.open("rb") as file:
        return int.from_bytes(file.read(12)[8:])


def _remove_touched(folder: str, since: int) -> tuple[list[str], int]:
    """Remove the files that changed at `since` or later. Return the topmost folders that did, and how many files stay.

    No program can set a change time, so this finds what git would not: modes, attributes, pipes and inner `.git`s.
    """
    if os.lstat(folder).st_ctime_ns >= since:
        os.chmod(folder, 0o755)
        remove_attributes(folder)
    to_clean = []
    files_left = 0
    for entry in list(os.scandir(folder)):
        touched = entry.stat(follow_symlinks=False).st_ctime_ns >= since
        if not entry.is_dir(follow_symlinks=False):
            if touched:
                os.unlink(entry.path)
            elif entry.name != ".git":
                files_left += 1
        elif entry.name == ".git":
            remove_tree(Path(entry.path))
        else:
            inner, files_inside = _remove_touched(entry.path, since)
            files_left += files_inside
            if touched:
                to_clean.append(entry.path)
            else:
                to_clean += inner
    return to_clean, files_left
