"""The variables that make a sandbox run the project's own tools."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path


def project_variables(env: Mapping[str, str], root: Path, tree: Path, lent: Collection[str]) -> dict[str, str]:
    """Return `env` for a worktree at `tree`, which has the `lent` paths. `root` is the user's checkout."""
    path = env["PATH"]
    for name in (".venv/bin", "node_modules/.bin"):
        if os.path.isdir(root / name) or name.partition("/")[0] in lent:
            path += f"{os.pathsep}{tree / name}"
    return {**env, "PATH": path}
