"""All that `ramet apply` may change in a checkout."""

import os
from pathlib import Path


def state(project):
    """The branch, the index, every file and folder with its mode, and any lock or litter in the git directory."""
    found = {"HEAD": project.git("rev-parse", "HEAD"), "index": project.git("ls-files", "--stage")}
    found["litter"] = [*project.root.glob(".git/*.lock"), *project.root.glob(".git/ramet-apply/*")]
    for parent, folders, files in os.walk(project.root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in folders + files):
            content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(project.root))] = (path.lstat().st_mode, content)
    return found
