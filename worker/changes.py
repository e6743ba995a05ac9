"""In an overlay, what a child may have changed is what its upper folder holds. That saves looking at every file."""

import os

from ramet.worker.git import Git

# Git tries each pathspec on each entry of the index, so past this many it is no faster.
_MAX_PATHS = 200


class Changes:
    def __init__(self, git: Git, upper: str, lower: str, skipped: list[str]) -> None:
        self._git = git
        self._upper = upper
        self._lower = lower
        self._skipped = {".git", *skipped}
        self._earlier: list[str] = []
        self._index: tuple[int, ...] | None = None

    def vouch_for_index(self) -> None:
        """The index now matches the files, at least outside the upper folder."""
        self._index, self._earlier = self._signature(), []
        if (found := self.paths()) is None:
            self._index = None
        else:
            # One that the lower folder lacks leaves no trace if it is removed.
            self._earlier = found

    def paths(self) -> list[str] | None:
        """Each stands for all below it too. None if everything must be looked at."""
        try:
            if not self._upper or self._index != self._signature():
                return None
            found = {*self._below(""), *self._earlier}
        except (OSError, RecursionError):
            return None
        return sorted(found) if len(found) <= _MAX_PATHS else None

    def _signature(self) -> tuple[int, ...]:
        status = os.stat(self._git.index_file)
        return status.st_ino, status.st_size, status.st_ctime_ns

    def _below(self, prefix: str) -> list[str]:
        found = []
        for entry in os.scandir(f"{self._upper}/{prefix}"):
            if (path := prefix + entry.name) not in self._skipped:
                lower = f"{self._lower}/{path}"
                merged = entry.is_dir(follow_symlinks=False) and _has_files(lower)
                # An opaque folder was removed and made again, and hides all that the lower one has.
                found += self._below(f"{path}/") if merged and not _is_opaque(entry.path) else [path]
        return found


def _has_files(folder: str) -> bool:
    """The only empty folders of a checkout are submodules, which must be looked at as a whole."""
    return os.path.isdir(folder) and not os.path.islink(folder) and bool(os.listdir(folder))


def _is_opaque(folder: str) -> bool:
    return any(name.endswith(".overlay.opaque") for name in os.listxattr(folder))


def stage_only(git: Git, paths: list[str]) -> bool:
    """Stage plain files as `git add -A` would. False at anything unusual, which needs the long way."""
    if not paths:
        return True
    listing = git.run(
        "--literal-pathspecs", "ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard", "--", *paths
    )
    rows = os.fsdecode(listing.out).split("\0")[:-1]
    tracked = [row.partition("\t")[2] for row in rows if row.startswith(("H 100", "H 120"))]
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
