"""Making sure that a `git gc --prune=now` of the user's has not taken a snapshot's objects before they had a ref.

A gc that starts after the ref is set spares them, and what an earlier one took is seen to be missing. That leaves a gc
that is still running, which may have read the refs too early and not yet have removed anything. It removes only loose
objects and the packs that it saw at its start, so while one runs, the work is put into a new pack.
"""

from collections.abc import Collection

from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.differences import difference
from ramet.supervisor.git.repository import Repository


def confirm_whole(repo: Repository, tips: Collection[str], base: str) -> None:
    """Raise `GitError` unless all that `tips` add to `base` is there to stay. They must be under refs already."""
    # With `--missing`, a recent git passes over an id that it cannot find, but not over such an expression.
    revisions = "".join(f"{revision}^{{object}}\n" for revision in (*tips, f"^{base}")).encode()
    # A partial clone may lack the objects that its remote has promised.
    options = ("--missing=allow-promisor", "--quiet")
    if (repo.common / "gc.pid").exists():
        repo.git("pack-objects", "--revs", *options, str(repo.common / "objects" / "pack" / "pack"), stdin=revisions)
    elif not all(_is_loose_and_whole(repo, tip, base) for tip in tips):
        repo.git("rev-list", "--objects", *options, "--stdin", stdin=revisions)


def _is_loose_and_whole(repo: Repository, tip: str, base: str) -> bool:
    """Return whether `tip` is one commit on `base`, and all that it adds is there in loose files. Most work is so."""
    try:
        if repo.parents(tip) != (base,):
            return False
        added = [tip, repo.tree(tip), *difference(repo.git, base, tip).new_objects]
    except GitError:
        return False
    return all(map(repo.is_loose, added))
