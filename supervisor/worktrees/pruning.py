"""Making sure that a `git gc --prune=now` of the user's has not taken a snapshot's objects before they had a ref.

A gc that starts after the ref is set spares them, and what an earlier one took is seen to be missing. That leaves a gc
that is still running, which may have read the refs too early and not yet have removed anything. It removes only loose
objects and the packs that it saw at its start, so while one runs, the work is put into a new pack.
"""

from collections.abc import Collection
from typing import BinaryIO

from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.partial import is_partial
from ramet.supervisor.git.repository import Repository

# Packing reads every object. Unlike `git rev-list`, with `--sparse` it passes over the folders that have not changed.
# With the user's `pack.usePathWalk`, git would take every object that is gone for one that a remote has promised.
_PACK = ("-c", "pack.usePathWalk=false", "pack-objects", "--revs", "--sparse", "--quiet")
_WITHOUT_EFFORT = ("--window=0", "--compression=0", "--no-use-bitmap-index")


def confirm_whole(repo: Repository, tips: Collection[str], base: str) -> None:
    """Raise `GitError` unless all that `tips` add to `base` is there to stay. They must be under refs already."""
    # With `--missing`, a recent git passes over an id that it cannot find, but not over such an expression.
    revisions = "".join(f"{revision}^{{object}}\n" for revision in (*tips, f"^{base}")).encode()
    try:
        # A partial clone may lack the files that its remote has promised.
        _pack(repo, revisions, "--missing=allow-promisor")
    except GitError:
        if not is_partial(repo):
            raise
        # It may lack folders too. Only this option allows for that, and it first lists all that was ever fetched.
        _pack(repo, revisions, "--exclude-promisor-objects")


def _pack(repo: Repository, revisions: bytes, for_promised: str) -> None:
    if (repo.common / "gc.pid").exists():
        repo.git(*_PACK, for_promised, str(repo.objects / "pack" / "pack"), stdin=revisions)
    else:
        repo.git.stream(_discard, *_PACK, for_promised, *_WITHOUT_EFFORT, "--stdout", stdin=revisions)


def _discard(pack: BinaryIO) -> None:
    while pack.read(1 << 20):
        pass
