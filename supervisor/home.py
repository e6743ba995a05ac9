"""The folder in which Ramet keeps its state."""

import hashlib
import os
import re
from pathlib import Path


def ramet_home() -> Path:
    """Return `$RAMET_HOME`, or else the folder `ramet` in the user's state folder."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("RAMET_HOME") or Path(state, "ramet")).expanduser().resolve()


def sessions_of(git_folder: Path) -> Path:
    """Return the folder for a repository's sessions, given the git directory that all its worktrees share."""
    project = git_folder.parent if git_folder.name == ".git" else git_folder
    name = re.sub(r"[^\w.-]", "_", project.name)[:40]
    digest = hashlib.sha256(bytes(git_folder)).hexdigest()[:8]
    return ramet_home() / "sessions" / f"{name}-{digest}"
