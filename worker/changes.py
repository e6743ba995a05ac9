"""The short way to find and stage a child's changes, for as long as it has left git's index alone.

In an overlay, only what the upper folder holds can have changed. That saves looking at every file.
"""

import os
import sys

from ramet.ipc.lean import dumps, loads, suppress
from ramet.worker.files import open_regular, read_regular
from ramet.worker.git import Git

# Git tries each pathspec on each entry of the index, so past this many it is no faster.
_MAX_PATHS = 200
# When git packs, it also compresses each file that it only rereads, as it does all of a tree that is a second old.
_FILES_WORTH_PACKING = 16
_BYTES_WORTH_PACKING = 256 << 10
_GITLINK_MODE = (0o160000).to_bytes(4)


class Changes:
    """Narrows down where the worktree may differ from the index."""

    def __init__(self, git: Git, upper: str, lower: str, skipped: list[str]) -> None:
        """`upper` and `lower` are the folders of the worktree's overlay. Without one, `upper` is empty."""
        self._git = git
        self._upper = upper
        self._lower = lower
        self._skipped = {".git", *skipped}
        self._changed_before: list[str] | None = None
        self._known_signature: list[int] | None = None
        # A file, so that the worker who saves a killed child's files can take the short way too.
        self._record = f"{git.folder}/ramet-index.json"
        with suppress(OSError, ValueError, TypeError):
            self._known_signature, self._changed_before = loads(read_regular(self._record))

    def mark_index_current(self) -> None:
        """Note that the index matches the files, at least outside the upper folder."""
        self._known_signature = self.index_signature()
        self._changed_before = []
        # A path that the lower folder lacks leaves no trace if it is removed.
        self._changed_before = self.paths()
        if self._upper:
            with open(self._record, "w") as record:
                record.write(dumps([self._known_signature, self._changed_before]))

    def index_is_plain(self) -> bool:
        """Return whether the index is as it was last marked, and has no submodule.

        Other bytes may look like a submodule's mode by chance, which only costs time.
        """
        with suppress(OSError):
            is_unchanged = self._known_signature == self.index_signature()
            return is_unchanged and _GITLINK_MODE not in read_regular(self._git.index_file)
        return False

    def paths(self) -> list[str] | None:
        """Return the paths at or below which something may have changed, or None if that could be anywhere."""
        try:
            if not self._upper or self._changed_before is None or self._known_signature != self.index_signature():
                return None
            found = {*self._changed_under(""), *self._changed_before}
        except (OSError, RecursionError):
            return None
        return sorted(found) if len(found) <= _MAX_PATHS else None

    def index_signature(self) -> list[int]:
        """Return numbers that change whenever the index does."""
        status = os.stat(self._git.index_file)
        return [status.st_ino, status.st_size, status.st_ctime_ns]

    def _changed_under(self, prefix: str) -> list[str]:
        found = []
        for entry in os.scandir(f"{self._upper}/{prefix}"):
            path = prefix + entry.name
            if path in self._skipped:
                continue
            lower = f"{self._lower}/{path}"
            merged = entry.is_dir(follow_symlinks=False) and os.path.isdir(lower) and not os.path.islink(lower)
            # An opaque folder was removed and made again, and hides all that the lower one has.
            if merged and not _is_opaque(entry.path):
                found += self._changed_under(f"{path}/")
            else:
                found.append(path)
        return found


def _is_opaque(folder: str) -> bool:
    if sys.platform != "linux":
        return False
    return any(name.endswith(".overlay.opaque") for name in os.listxattr(folder))


def stage_changed(git: Git, paths: list[str] | None) -> bool:
    """Stage plain files as `git add -A` would. Return False at anything unusual, which needs the long way."""
    if paths == []:
        return True
    # Asked for modified files, git looks at all of them, whatever the pathspec.
    which = "--cached" if paths else "--modified"
    list_files = ("--literal-pathspecs", "ls-files", "-z", "-t", which, "--others", "--exclude-standard")
    listing = git._replace(packing=False).run(*list_files, "--", *(paths or []))
    if listing.code or listing.errors:
        return False
    rows = os.fsdecode(listing.out).split("\0")[:-1]
    if not rows:
        return True
    tracked = [row[2:] for row in rows if row.startswith(("C ", "H "))]
    new = [row[2:] for row in rows if row.startswith("? ") and not row.endswith("/")]
    if len(tracked) + len(new) < len(rows) or any(_needs_full_add(path) for path in tracked):
        return False
    files = [*tracked, *new]
    if not _is_worth_packing(files):
        git = git._replace(packing=False)
    entries = os.fsencode("".join(f"{path}\0" for path in files))
    answer = git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=entries)
    # For a name that git cannot store, such as `.GIT`, this only warns.
    return answer.code == 0 and "Ignoring path" not in answer.errors


def _is_worth_packing(files: list[str]) -> bool:
    if len(files) >= _FILES_WORTH_PACKING:
        return True
    size = 0
    for path in files:
        with suppress(OSError):
            size += os.lstat(path).st_size
    return size >= _BYTES_WORTH_PACKING


def _needs_full_add(path: str) -> bool:
    """Return whether a tracked path is no longer a file, or has line endings that git might convert."""
    if os.path.islink(path):
        return False
    if not os.path.isfile(path):
        return os.path.lexists(path)
    try:
        with open_regular(path) as file:
            while piece := file.read(1 << 16):
                if b"\r" in piece:
                    return True
    except OSError:
        return True
    return False
