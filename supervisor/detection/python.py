"""The usual ways to test a Python project."""

import posixpath
import re
import shlex

from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.dependency_folders import is_virtual_environment
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import Language

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py", "requirements.txt", "Pipfile")
_TEST_FILES = ("test_*.py", "test*/test_*.py", "test*/*/test_*.py", "*/tests/test_*.py", "test*/*_test.py")
_SETTINGS_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "setup.py", "requirements*.txt", "requirements/*.txt")
_PYTEST_SECTION = re.compile(r"(?m)^\[(?:tool[.:])?pytest\b")
_SAMPLED_TEST_FILES = 20


def candidates(files: ProjectFiles) -> list[Candidate]:
    """Return the commands that may run the project's Python tests, the likeliest first."""
    python = interpreter(files)
    pytest = f"{python} -m pytest -q"
    tests = [path for path in files.matching(*_TEST_FILES) if not _is_of_another_project(files, path)]
    found: dict[str, str] = {}
    if source := _configures_pytest(files):
        found[pytest] = source
    if script := files.first("runtests.py", "tests/runtests.py", "run_tests.py"):
        found[f"{python} {script}"] = script
    elif source := _mentions_pytest(files):
        found.setdefault(pytest, source)
    if "manage.py" in files:
        found[f"{python} manage.py test"] = "manage.py"
    # Tests that have a runner of their own seldom work without it.
    if tests and not script and "manage.py" not in files:
        # unittest would pass over the tests that are written for pytest.
        if all(_is_for_unittest(files.read(path)) for path in tests[:_SAMPLED_TEST_FILES]):
            found[_unittest_command(files, python, tests)] = tests[0]
        found.setdefault(pytest, tests[0])
    return [Candidate(check=check, language=Language.PYTHON, source=source) for check, source in found.items()]


def interpreter(files: ProjectFiles) -> str:
    """Return the command that starts the project's own Python."""
    if folder := own_environment(files):
        return f"{folder}/bin/python"
    # These two keep their virtualenvs outside the project.
    if "poetry.lock" in files:
        return "poetry run python"
    if "Pipfile.lock" in files:
        return "pipenv run python"
    if files.outer and (folder := own_environment(files.outer)):
        return shlex.quote(posixpath.relpath(files.outer.root / folder / "bin/python", files.root))
    return "python3"


def own_environment(files: ProjectFiles) -> str | None:
    """Return the name of the virtualenv that lies directly in this folder."""
    names = (folder for folder in files.dependencies if "/" not in folder)
    return next((name for name in names if is_virtual_environment(files.root / name)), None)


def _is_of_another_project(files: ProjectFiles, test: str) -> bool:
    """Return whether a test lies in a subfolder that is a Python project of its own."""
    folder = test.partition("/")[0]
    return not folder.startswith("test") and any(f"{folder}/{name}" in files for name in MANIFESTS)


def _configures_pytest(files: ProjectFiles) -> str | None:
    for name in ("pyproject.toml", "setup.cfg", "tox.ini"):
        if _PYTEST_SECTION.search(files.read(name)):
            return name
    own_files = files.matching("pytest.ini", "pytest.toml", "conftest.py", "test*/conftest.py")
    return own_files[0] if own_files else None


def _mentions_pytest(files: ProjectFiles) -> str | None:
    return next((name for name in files.matching(*_SETTINGS_FILES) if "pytest" in files.read(name)), None)


def _is_for_unittest(text: str) -> bool:
    return "TestCase" in text and not re.search(r"(?m)^(?:def test|import pytest|from pytest)", text)


def _unittest_command(files: ProjectFiles, python: str, tests: list[str]) -> str:
    folders = sorted({posixpath.dirname(path) for path in tests})
    pattern = ""
    if not all(posixpath.basename(path).startswith("test") for path in tests):
        pattern = " -p '*test*.py'"
    elif all(_is_package(files, folder) for folder in folders):
        return f"{python} -m unittest"
    # unittest finds nothing in a folder that is no package, and before Python 3.12 that is a pass.
    return " && ".join(f"{python} -m unittest discover -s {shlex.quote(folder or '.')}{pattern}" for folder in folders)


def _is_package(files: ProjectFiles, folder: str) -> bool:
    """Return whether the folder, and each folder between it and the root, has an __init__.py."""
    while folder:
        if f"{folder}/__init__.py" not in files:
            return False
        folder = posixpath.dirname(folder)
    return True
