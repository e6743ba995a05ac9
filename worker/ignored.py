"""Finding the ignored files that a child wrote, for a child that has changed nothing else."""

import os

from ramet.ipc.lean import suppress
from ramet.worker.git import Git

_MAX_PATHS = 10
# Tools leave these without being asked, so they are nobody's work.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".cache", ".eslintcache")


def ignored_writes(git: Git, placed: list[str], since: int) -> list[str]:
    """Return the first ignored paths that changed at the time `since` or later, apart from what Ramet has `placed`."""
    listing = git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    paths = os.fsdecode(listing.out).split("\0")[:-1]
    inside_placed = tuple(f"{path}/" for path in placed)
    found = []
    # Git also lists a folder that merely holds nothing but ignored files, and then those files right after it.
    for path, following in zip(paths, [*paths[1:], ""], strict=False):
        if path.endswith("/") and following.startswith(path):
            continue
        if path.endswith("/") and any(inner.startswith(path) for inner in inside_placed):
            continue  # Ramet made this folder, to hold what it placed
        if f"{path}/".startswith(inside_placed) or any(name in _CACHES for name in path.split("/")):
            continue
        with suppress(OSError):
            if os.lstat(path.rstrip("/")).st_ctime_ns >= since:
                found.append(os.fsencode(path).decode(errors="replace"))
    return found[:_MAX_PATHS]
