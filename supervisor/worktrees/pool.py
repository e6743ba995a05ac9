"""Files that outlast one worktree: the session's one checkout of its base, and trees that wait to be used again."""

import os
import shutil
import subprocess
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from ramet.supervisor.worktrees.disk import CLONE_ONLY, remove, remove_large, remove_tree

_MAX_SUSPECTS = 200
_ROOM_FOR_SPARES = 1 << 30  # a spare still holds its last task's build output


class WorktreePool:
    def __init__(self, base: Path, spares: Path) -> None:
        self.base = base  # laid out as a workspace is
        self.making_base = trio.Lock()
        self._folder = spares
        self._spares: list[Path] = []
        self._noted: set[Path] = set()  # not what a crash left, which may be half written
        self._promised = 0
        self._last_put = float("-inf")
        self._in_turn = trio.StrictFIFOLock()
        self._checkout_seconds = 0.0

    @property
    def has_base(self) -> bool:
        return (self.base / "filled").exists()

    def can_clone(self) -> bool:
        """Whether copies on this file system share their data."""
        self._folder.mkdir(exist_ok=True)
        (self._folder / "trial").write_text("x")
        trial = [*CLONE_ONLY, f"{self._folder}/trial", f"{self._folder}/clone"]
        return bool(shutil.which(CLONE_ONLY[0])) and subprocess.run(trial, capture_output=True).returncode == 0

    def note_filled(self, folder: Path) -> None:
        """Keep the index of a tree in which nothing has run yet, since the child can make its own say anything."""
        shutil.copy2(folder / "git" / "index", folder / "index")
        self._noted.add(folder)

    def note_cost(self, seconds: float) -> None:
        """Of a new tree. The first ones get as long again to come back, in case tasks are short."""
        if not self._checkout_seconds:
            self._last_put = time.monotonic()
        self._checkout_seconds = seconds

    def put(self, folder: Path) -> None:
        """Keep the tree of a workspace whose work is saved and whose processes are dead."""
        noted = folder in self._noted
        self._noted.discard(folder)
        if noted and shutil.disk_usage(folder).free > _ROOM_FOR_SPARES:
            spare = self._folder / os.urandom(8).hex()
            spare.mkdir(parents=True)
            for name in ("tree", "index"):
                # The index's change time says when the tree was filled, and a rename would move it.
                filled = (folder / name).stat().st_ctime_ns
                (folder / name).rename(spare / name)
            (spare / "filled").write_text(str(filled))
            self._spares.append(spare)
            self._last_put = time.monotonic()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """For a call of `take`. While trees come back faster than one can be made, wait for the next."""
        async with self._in_turn:
            while len(self._spares) <= self._promised and time.monotonic() < self._last_put + self._checkout_seconds:
                await trio.sleep(0.01)
        self._promised += 1
        try:
            yield
        finally:
            self._promised -= 1

    def take(self, folder: Path, placed: Iterable[str]) -> list[str] | None:
        """Give a workspace a used tree, less all that was touched since it was filled. Git then restores that.

        Returns the folders that may have been moved, with untouched files in them. None if there is no tree to give.
        """
        try:
            spare = self._spares.pop()
        except IndexError:
            return None
        try:
            tree = spare / "tree"
            suspects = _scrub(str(tree), int((spare / "filled").read_text()))
            for path in (tree / name for name in (".git", *placed)):
                if os.path.realpath(path) != str(path):
                    return None
                remove(path)
            for name in ("tree", "index"):
                (spare / name).rename(folder / name)
            return [os.path.relpath(path, tree) for path in suspects] if len(suspects) <= _MAX_SUSPECTS else ["."]
        except (OSError, RecursionError):
            return None
        finally:
            remove_tree(spare)

    def clear(self, *, base_too: bool) -> None:
        self._spares.clear()
        if base_too:
            (self.base / "filled").unlink(missing_ok=True)
        remove_large([*filter(Path.exists, [self._folder, *[self.base] * base_too])])


def _scrub(folder: str, since: int) -> list[str]:
    """No program can set a change time, so this finds what git would not: modes, attributes, pipes, inner `.git`s."""
    if os.lstat(folder).st_ctime_ns >= since:
        os.chmod(folder, 0o755)
        for name in os.listxattr(folder) if hasattr(os, "listxattr") else ():
            if not name.startswith("security."):
                os.removexattr(folder, name)
    suspects = []
    for entry in list(os.scandir(folder)):
        touched = entry.stat(follow_symlinks=False).st_ctime_ns >= since
        if not entry.is_dir(follow_symlinks=False):
            if touched:
                os.unlink(entry.path)
        elif entry.name == ".git":
            remove_tree(Path(entry.path))
        else:
            inner = _scrub(entry.path, since)
            suspects += [entry.path] if touched else inner
    return suspects
