"""Committing in the user's own checkout, with their own git, so that their hooks and their signing apply."""

import subprocess
import tempfile

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository


def uncommitted_changes(checkout: Repository) -> list[str]:
    """Return a line for each uncommitted change, as `git status --short` lists them."""
    return checkout.git("-c", "core.quotePath=false", "status", "--short").text.splitlines()


def commit_all(checkout: Repository, message: str) -> str:
    """Commit every change in the checkout, and return what git and the hooks printed."""
    _run_git(checkout, "add", "--all")
    return _run_git(checkout, "commit", "--message", message)


def _run_git(checkout: Repository, *args: str) -> str:
    """Run git away from the terminal and with no pipe to this process, so that it goes on if either is closed."""
    with tempfile.TemporaryFile() as output:
        done = subprocess.run(
            ["git", *args],
            cwd=checkout.root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        output.seek(0)
        printed = output.read().decode(errors="replace").strip()
    if done.returncode:
        raise RametError(printed or f"It ended with exit code {done.returncode}.")
    return printed
