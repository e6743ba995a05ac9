"""Making a child's worktree known to `git worktree list`.

`git worktree add` races with itself and slows as worktrees multiply, so the files that gitrepository-layout(5)
describes are written directly.
"""

import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.git.repository import Repository

_LOCK_REASON = "in use by Ramet"
_one_at_a_time = threading.Lock()


def register(repo: Repository, name: str, tree: Path, commit: str) -> None:
    """Make `tree` a locked worktree detached at `commit`."""
    admin = repo.common / "worktrees" / name
    tree.mkdir(exist_ok=True)
    if repo.config.get("extensions.refstorage", "files") != "files":
        # With reftable HEAD is no plain file. Git names the entry after the folder.
        with _one_at_a_time:
            folder = tree.with_name(name)
            options = ("--no-checkout", "--detach", "--lock", "--reason", _LOCK_REASON)
            # To use relative paths, git would write an extension into the user's config.
            repo.git("-c", "worktree.useRelativePaths=false", "worktree", "add", *options, str(folder), commit)
            shutil.rmtree(folder)
            (admin / "gitdir").write_bytes(bytes(tree / ".git") + b"\n")
    else:
        # Other git commands list the entries at any moment, so each appears and goes in one step.
        draft = _staging_folder(repo, name)
        draft.mkdir(exist_ok=True)
        (draft / "locked").write_text(f"{_LOCK_REASON}\n")
        (draft / "HEAD").write_text(f"{commit}\n")
        (draft / "commondir").write_text("../..\n")
        (draft / "gitdir").write_bytes(bytes(tree / ".git") + b"\n")
        admin.parent.mkdir(exist_ok=True)
        draft.rename(admin)
    (tree / ".git").write_bytes(b"gitdir: " + bytes(admin) + b"\n")


def unregister(repo: Repository, name: str) -> None:
    """Remove the entry `name`, if there is one."""
    admin = repo.common / "worktrees" / name
    staging = _staging_folder(repo, name)
    shutil.rmtree(staging, ignore_errors=True)
    if admin.exists():
        admin.rename(staging)
        shutil.rmtree(staging)


def forget_missing(repo: Repository) -> None:
    """Drop Ramet's entries whose folders are gone. They are locked, so `git worktree prune` never would."""
    for admin in (repo.common / "worktrees").glob("ramet-*"):
        with suppress(OSError):
            ours = (admin / "locked").read_text().strip() == _LOCK_REASON
            if ours and not os.path.exists(os.path.dirname((admin / "gitdir").read_bytes())):
                unregister(repo, admin.name)


def _staging_folder(repo: Repository, name: str) -> Path:
    """Return where an entry is while it is written or removed, out of git's sight."""
    return repo.common / f"{name}.tmp"
