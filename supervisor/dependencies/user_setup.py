"""How the user has installed the projects of their checkout, which an install of another tree imitates."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from posixpath import dirname, join
from urllib.parse import unquote, urlsplit

from ramet.supervisor.dependencies import names, paths
from ramet.supervisor.dependencies.documents import parse_json, string
from ramet.supervisor.dependencies.tree import Tree
from ramet.supervisor.dependencies.user_files import text_of

_USUAL_ENVIRONMENTS = (".venv", "venv", "env", ".env")


def package_name(name: str) -> str:
    """Return the one spelling of a Python package's name."""
    return re.sub(r"[-_.]+", "-", name).lower()


class UserSetup:
    """The user's dependency folders and untracked files. Each answer is kept, so that all trees get the same one."""

    def __init__(self, root: Path, installed: Sequence[str], base: Tree) -> None:
        self.base = base  # what the user is taken to have installed
        self.installed = tuple(installed)
        self._root = root
        self._exists: dict[str, bool] = {}
        self._programs: dict[str, bool] = {}
        self._packages: dict[str, frozenset[str]] = {}
        self._local_packages: dict[str, dict[str, str]] = {}

    def has(self, path: str) -> bool:
        if path not in self._exists:
            self._exists[path] = os.path.exists(self._root / path)
        return self._exists[path]

    def has_untracked(self, path: str) -> bool:
        """Return whether the user has a file that the base lacks, such as an ignored lock file."""
        return not self.base.has(path) and self.has(path)

    def has_program(self, name: str) -> bool:
        if name not in self._programs:
            self._programs[name] = shutil.which(name) is not None
        return self._programs[name]

    def counts(self, folder: str, *, is_locked: bool, is_installed: bool, is_new: bool = False) -> bool:
        """Return whether the project in a folder is one that a check may need. A new one is not in the base."""
        return not folder or is_installed or ((is_locked or is_new) and not names.is_sample(folder))

    def environment(self, folder: str) -> str | None:
        """Return the virtual environment that the user has in a project's folder."""
        lent = [path for path in self.installed if dirname(path) == folder]
        usual = [join(folder, name) for name in _USUAL_ENVIRONMENTS]
        active = self._inside("", os.environ.get("VIRTUAL_ENV"))
        candidates = [active] if active in lent else []
        candidates += [*(path for path in usual if path in lent), *lent]
        return next((path for path in candidates if path and self.has(join(path, "pyvenv.cfg"))), None)

    def uv_environment(self, folder: str) -> str | None:
        """Return the environment that `UV_PROJECT_ENVIRONMENT` names, if that is in the checkout."""
        return self._inside(folder, os.environ.get("UV_PROJECT_ENVIRONMENT"))

    def packages(self, environment: str) -> frozenset[str]:
        """Return the names of the packages in a virtual environment."""
        if environment not in self._packages:
            records = (self._root / environment).glob("lib/*/site-packages/*.*-info")
            self._packages[environment] = frozenset(package_name(path.stem.partition("-")[0]) for path in records)
        return self._packages[environment]

    def local_packages(self, environment: str) -> dict[str, str]:
        """Return the name of each package that was installed from a path in the checkout, by that path."""
        if environment not in self._local_packages:
            found = {}
            for record in (self._root / environment).glob("lib/*/site-packages/*.dist-info/direct_url.json"):
                url = urlsplit(string(parse_json(text_of(record)), "url"))
                path = paths.resolve("", os.path.relpath(os.path.realpath(unquote(url.path)), self._root))
                if url.scheme == "file" and path is not None:
                    found[path] = package_name(record.parent.name.partition("-")[0])
            self._local_packages[environment] = found
        return self._local_packages[environment]

    def interpreter(self, environment: str) -> str:
        """Return the Python from which a virtual environment was made."""
        return os.path.realpath(self._root / environment / "bin/python")

    def is_made_by_uv(self, environment: str) -> bool:
        return "\nuv = " in text_of(self._root / environment / "pyvenv.cfg")

    def _inside(self, folder: str, path: str | None) -> str | None:
        if not path:
            return None
        if os.path.isabs(path):
            return paths.resolve("", os.path.relpath(os.path.realpath(path), self._root)) or None
        return paths.resolve(folder, path) or None
