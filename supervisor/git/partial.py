"""Partial clones. Git fetches their files on demand, which it cannot do in a sandbox."""

from ramet.supervisor.git.repository import Repository


def is_partial(repo: Repository) -> bool:
    """Return whether the repository may lack objects that a remote has promised."""
    return any(key.endswith((".promisor", ".partialclone")) for key in repo.config)


def fetch_changed_files(repo: Repository, old: str, new: str) -> None:
    """Give a partial clone the files that differ between two commits, if its remote can be reached."""
    if is_partial(repo):
        # To count their lines, git fetches all that it lacks in one request.
        repo.git("diff-tree", "-r", "--shortstat", "--no-renames", old, new, check=False)
