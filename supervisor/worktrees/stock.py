"""Files that outlast one worktree: the session's one checkout of its base, and trees that wait to be used again."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import trio

from ramet.supervisor.worktrees.disk import CLONE_ONLY, remove_tree


class Stock:
    def __init__(self, base: Path, spares: Path) -> None:
        self.base = base  # laid out as a workspace is
        self.making_base = trio.Lock()
        self._folder = spares
        self._spares: list[Path] = []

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

    def put(self, folder: Path) -> None:
        """Keep the tree of a workspace whose work is saved and whose processes are dead."""
        if (folder / "index").exists():
            spare = self._folder / os.urandom(8).hex()
            spare.mkdir(parents=True)
            for name in ("tree", "index"):
                # The index's change time says when the tree was filled, and a rename would move it.
                filled = (folder / name).stat().st_ctime_ns
                (folder / name).rename(spare / name)
            (spare / "filled").write_text(str(filled))
            self._spares.append(spare)

    def take(self, folder: Path, placed: Iterable[str]) -> bool:
        """Give a workspace a used tree, less all that was touched since it was filled. Git then restores that."""
        try:
            spare = self._spares.pop()
        except IndexError:
            return False
        try:
            tree = spare / "tree"
            _scrub(str(tree), int((spare / "filled").read_text()))
            for path in (tree / name for name in (".git", *placed)):
                if os.path.realpath(path) != str(path):
                    return False
                remove_tree(path) if path.is_dir() else path.unlink(missing_ok=True)
            for name in ("tree", "index"):
                (spare / name).rename(folder / name)
            return True
        except (OSError, RecursionError):
            return False
        finally:
            remove_tree(spare)

    def clear(self, *, base_too: bool) -> None:
        self._spares.clear()
        if base_too:
            (self.base / "filled").unlink(missing_ok=True)
        for folder in filter(Path.exists, [self._folder, *[self.base] * base_too]):
            remove_tree(folder)


def _scrub(folder: str, since: int) -> None:
    """No program can set a change time, so this finds what git would not: modes, attributes, pipes, inner `.git`s."""
    if touched := os.lstat(folder).st_ctime_ns >= since:
        os.chmod(folder, 0o755)
        for name in os.listxattr(folder) if hasattr(os, "listxattr") else ():
            if not name.startswith("security."):
                os.removexattr(folder, name)
    with os.scandir(folder) as entries:
        for entry in list(entries):
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                remove_tree(Path(entry.path)) if entry.name == ".git" else _scrub(entry.path, since)
            elif status.st_ctime_ns >= since:
                os.unlink(entry.path)
    if touched and not folder.endswith("/tree"):
        with suppress(OSError):
            os.rmdir(folder)
