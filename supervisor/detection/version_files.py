"""The files that an install of a Python project writes among its sources, as setuptools-scm and hatch-vcs do."""

import os
import posixpath
import re

from ramet.supervisor.detection.files import ProjectFiles

_NAMES = ("_version.py", "version.py", "__version__.py")
# Such a path means itself in a pattern of the setting `copy`.
_PLAIN_PATH = re.compile(r"[\w./-]{1,250}")


def version_files(files: ProjectFiles) -> tuple[str, ...]:
    """Return the patterns for the ignored version files of the checkout's packages, which no worktree would have."""
    packages = [posixpath.dirname(path) for path in files.paths if posixpath.basename(path) == "__init__.py"]
    possible = {posixpath.join(package, name) for package in packages for name in _NAMES} - files.paths
    present = [path for path in sorted(possible) if _PLAIN_PATH.fullmatch(path) and os.path.isfile(files.root / path)]
    return tuple(f"/{path}" for path in present if files.ignores(path))
