"""The short way to find and stage a child's changes, for as long as it has left git's index alone.

In an overlay, only what the upper folder holds can have changed. That saves looking at every file.
"""

import os

from ramet.ipc.lean import dumps, loads, suppress
from ramet.worker.git import Git

# Git tries each pathspec on each entry of the index, so past this many it is no faster.
_MAX_PATHS = 200
_GITLINK_MODE = (0o160000).to_bytes(4)


class Changes:
    def __init__(self, git: Git, upper: str, lower: str, skipped: list[str]) -> None:
        self._git = git
        self._upper = upper
        self._lower = lower
        self._skipped = {".git", *skipped}
        self._earlier: list[str] | None = None
        self._index: list[int] | None = None
        # A file, so that the worker who saves a killed child's files can take the short way too.
        self._record = f"{git.folder}/ramet-index.json"
        with suppress(OSError, ValueError, TypeError), open(self._record, "rb") as record:
            self._index, self._earlier = loads(record.read())

    def vouch_for_index(self) -> None:
        """The index now matches the files, at least outside the upper folder."""
        self._index, self._earlier = self._signature(), []
        # A path that the lower folder lacks leaves no trace if it is removed.
        self._earlier = self.paths()
        if self._upper:
            with open(self._record, "w") as record:
                record.write(dumps([self._index, self._earlier]))

    def index_is_plain(self) -> bool:
        """Whether it is still the one vouched for, and has no submodule. A chance match only costs time."""
        with suppress(OSError), open(self._git.index_file, "rb") as index:
            return self._index == self._signature() and _GITLINK_MODE not in index.read()
        return False

    def paths(self) -> list[str] | None:
        """Each stands for all below it too. None if everything must be looked at."""
        try:
            if not self._upper or self._earlier is None or self._index != self._signature():
                return None
            found = {*self._below(""), *self._earlier}
        except (OSError, RecursionError):
            return None
        return sorted(found) if len(found) <= _MAX_PATHS else None

    def _signature(self) -> list[int]:
        status = os.stat(self._git.index_file)
        return [status.st_ino, status.st_size, status.st_ctime_ns]

    def _below(self, prefix: str) -> list[str]:
        found = []
        for entry in os.scandir(f"{self._upper}/{prefix}"):
            if (path := prefix + entry.name) not in self._skipped:
                lower = f"{self._lower}/{path}"
                merged = entry.is_dir(follow_symlinks=False) and os.path.isdir(lower) and not os.path.islink(lower)
                # An opaque folder was removed and made again, and hides all that the lower one has.
                found += self._below(f"{path}/") if merged and not _is_opaque(entry.path) else [path]
        return found


def _is_opaque(folder: str) -> bool:
    return any(name.endswith(".overlay.opaque") for name in os.listxattr(folder))


def stage_changed(git: Git, paths: list[str] | None) -> bool:
    """Stage plain files as `git add -A` would. False at anything unusual, which needs the long way."""
    if paths == []:
        return True
    # Asked for modified files, git looks at all of them, whatever the pathspec.
    which = "--cached" if paths else "--modified"
    looking = ("--literal-pathspecs", "ls-files", "-z", "-t", which, "--others", "--exclude-standard")
    listing = git.run(*looking, "--", *paths or ())
    rows = os.fsdecode(listing.out).split("\0")[:-1]
    tracked = [row[2:] for row in rows if row.startswith(("C ", "H "))]
    new = [row[2:] for row in rows if row.startswith("? ") and not row.endswith("/")]
    if listing.code or listing.errors or len(tracked) + len(new) < len(rows) or any(map(_might_be_converted, tracked)):
        return False
    entries = os.fsencode("".join(f"{path}\0" for path in (*tracked, *new)))
    return (
        not rows or not git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=entries).code
    )


def _might_be_converted(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return os.path.lexists(path) and not os.path.islink(path)
    try:
        with open(path, "rb") as file:
            return any(b"\r" in piece for piece in iter(lambda: file.read(1 << 16), b""))
    except OSError:
        return True
