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

import trio

from ramet.supervisor.worktrees.disk import CLONE_ONLY, remove, remove_attributes, remove_large, remove_tree
from ramet.supervisor.worktrees.loans import LOANS_FILE

_MAX_FOLDERS_TO_CLEAN = 200
_ROOM_FOR_SPARES = 1 << 30  # a spare still holds its last task's build output


class WorktreePool:
    """The shared base checkout and the spare trees of one session."""

    def __init__(self, base: Path, spares: Path) -> None:
        self.base = base  # laid out as a workspace is
        self.making_base = trio.Lock()
        self._folder = spares
        self._spares: list[Path] = []
        self._reusable: set[Path] = set()  # not what a crash left, which may be half written
        self._reserved = 0  # spares that a caller is about to take
        self._last_put = float("-inf")
        self._queue = trio.StrictFIFOLock()
        self._checkout_seconds = 0.0

    @property
    def has_base(self) -> bool:
        return (self.base / "filled").exists()

    def can_clone(self) -> bool:
        """Return whether copies on this file system share their data."""
        self._folder.mkdir(exist_ok=True)
        (self._folder / "trial").write_text("x")
        trial = [*CLONE_ONLY, f"{self._folder}/trial", f"{self._folder}/clone"]
        return bool(shutil.which(CLONE_ONLY[0])) and subprocess.run(trial, capture_output=True).returncode == 0

    def mark_reusable(self, folder: Path) -> None:
        """Keep the index of a tree in which nothing has run yet, since the child can make its own say anything."""
        shutil.copy2(folder / "git" / "index", folder / "index")
        self._reusable.add(folder)

    def note_checkout_time(self, seconds: float) -> None:
        """Note how long a new tree took. The first ones get as long again to come back, in case tasks are short."""
        if not self._checkout_seconds:
            self._last_put = time.monotonic()
        self._checkout_seconds = seconds

    def put(self, folder: Path) -> None:
        """Keep the tree of a workspace whose work is saved and whose processes are dead."""
        if folder not in self._reusable:
            return
        self._reusable.discard(folder)
        if shutil.disk_usage(folder).free <= _ROOM_FOR_SPARES:
            return
        # The index's change time says when the tree was filled, and a rename would move it.
        filled_at = (folder / "index").stat().st_ctime_ns
        spare = self._folder / os.urandom(8).hex()
        spare.mkdir(parents=True)
        for name in ("tree", "index", LOANS_FILE, "stamps"):
            if (folder / name).exists():
                (folder / name).rename(spare / name)
        (spare / "filled").write_text(str(filled_at))
        self._spares.append(spare)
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

    def take(self, folder: Path, reclaim: Callable[[Path, int], bool]) -> list[str] | None:
        """Give a workspace a used tree, less all that was touched since it was filled. Git then restores that.

        `reclaim` first takes out what was lent. It is given the spare and that time, and may refuse the tree.
        Return the folders that may have been moved with untouched files in them, or None if there is no tree to give.
        """
        try:
            spare = self._spares.pop()
        except IndexError:
            return None
        try:
            tree = spare / "tree"
            filled_at = int((spare / "filled").read_text())
            if not reclaim(spare, filled_at):
                return None
            to_clean = _remove_touched(str(tree), filled_at)
            remove(tree / ".git")
            for name in ("tree", "index"):
                (spare / name).rename(folder / name)
            if len(to_clean) > _MAX_FOLDERS_TO_CLEAN:
                return ["."]
            return [os.path.relpath(path, tree) for path in to_clean]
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


def _remove_touched(folder: str, since: int) -> list[str]:
    """Remove the files that changed at `since` or later, and return the topmost folders that did.

    No program can set a change time, so this finds what git would not: modes, attributes, pipes and inner `.git`s.
    """
    if os.lstat(folder).st_ctime_ns >= since:
        os.chmod(folder, 0o755)
        remove_attributes(folder)
    to_clean = []
    for entry in list(os.scandir(folder)):
        touched = entry.stat(follow_symlinks=False).st_ctime_ns >= since
        if not entry.is_dir(follow_symlinks=False):
            if touched:
                os.unlink(entry.path)
        elif entry.name == ".git":
            remove_tree(Path(entry.path))
        else:
            inner = _remove_touched(entry.path, since)
            if touched:
                to_clean.append(entry.path)
            else:
                to_clean += inner
    return to_clean
