"""The folder in which Ramet keeps its state."""

import hashlib
import os
import re
from pathlib import Path


def ramet_home() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("RAMET_HOME") or Path(state, "ramet")).expanduser().resolve()


def sessions_of(git_folder: Path) -> Path:
    """The folder for a repository, given the git directory that all its worktrees share."""
    name = re.sub(r"[^\w.-]", "_", (git_folder.parent if git_folder.name == ".git" else git_folder).name)[:40]
    return ramet_home() / "sessions" / f"{name}-{hashlib.sha256(bytes(git_folder)).hexdigest()[:8]}"
