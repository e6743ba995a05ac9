"""`ramet init`: a project's test command and dependency folders, told from its files. Nothing is run."""

import json
import os
import re
import shlex
from pathlib import Path

import tomli_w

from ramet.supervisor.git.checkout import dependency_folders
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.textfile import decode, read_start

_DEPENDENCY_FOLDERS = (
    *Settings().dependencies,
    "env",
    ".env",
    "vendor",
    ".bundle",
    "deps",
    "Pods",
    ".pixi",
    "__pypackages__",
    ".yarn",
)
_CHECK_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mix.exs": "mix test",
    "mvnw": "./mvnw -o test",
    "pom.xml": "mvn -o test",
    "gradlew": "./gradlew --offline test",
    ".rspec": "bundle exec rspec",
    "phpunit.xml": "vendor/bin/phpunit",
    "phpunit.xml.dist": "vendor/bin/phpunit",
    "Package.swift": "swift test",
}
_NODE_CHECK_BY_LOCK_FILE = {
    "pnpm-lock.yaml": "pnpm test",
    "yarn.lock": "yarn test",
    "bun.lock": "bun run test",
    "bun.lockb": "bun run test",
}
# Each command keeps the versions that are locked, and adds what the manifests now lack.
_RELOCK_COMMANDS = {
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "package-lock.json": "npm install --package-lock-only",
    "pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
}
_MAX_BYTES_READ = 4 << 20
_PYTHON_TEST_GLOBS = ("test_*.py", "test*/test_*.py", "test*/*/test_*.py", "*/tests/test_*.py")


def dependencies(repo: Repository) -> list[str]:
    """Return the dependency folders that are installed in the checkout."""
    if repo.in_place:
        return []
    folders = []
    for folder in dependency_folders(repo, _DEPENDENCY_FOLDERS):
        # A folder with such a name may hold secrets instead.
        is_doubtful = Path(folder).name in ("env", ".env")
        if not is_doubtful or _is_virtual_environment(repo.root / folder):
            folders.append(folder)
    return folders


def checks(root: Path, folders: list[str]) -> list[str]:
    """Return the commands that may run the project's tests, the likeliest first."""
    found = []
    # A project's own `make test` knows best.
    if re.search(r"(?m)^test\s*:(?!=)", _read(root, "Makefile", "GNUmakefile", "makefile")):
        found.append("make test")
    if node_check := _node_check(root):
        found.append(node_check)
    if python_check := _python_check(root, folders):
        found.append(python_check)
    found += [command for name, command in _CHECK_BY_FILE.items() if (root / name).exists()]
    return list(dict.fromkeys(found))


def config_text(root: Path, commands: list[str], folders: list[str]) -> str:
    """Return a config.toml with the first command as its check. The other commands stand there as comments."""
    text = "# Must pass on the merged result before the result branch moves. It runs in a sandbox with no network.\n"
    if commands:
        text += tomli_w.dumps({"check": commands[0]})
    suggestions = commands[1:] if commands else ["make test"]
    for command in suggestions:
        text += "# " + tomli_w.dumps({"check": command})

    names = [Path(folder).name for folder in folders]
    names += Settings().dependencies
    text += "\n# Untracked folders with these names, at any depth, are lent to each child.\n"
    text += f"dependencies = {json.dumps(list(dict.fromkeys(names)))}\n"

    locks = [
        f'{{ paths = ["{name}"], command = "{command}" }}'
        for name, command in _RELOCK_COMMANDS.items()
        if (root / name).exists()
    ]
    if locks:
        text += "\n# Make lock files again, instead of merging them as text. That needs your registry in `network`.\n"
        text += f"# generated = [{', '.join(locks)}]\n"
    return text


def _node_check(root: Path) -> str | None:
    try:
        # `npm init` writes a test script that only fails with these words.
        if "no test specified" in json.loads(_read(root, "package.json"))["scripts"]["test"]:
            return None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    for lock_file, command in _NODE_CHECK_BY_LOCK_FILE.items():
        if (root / lock_file).exists():
            return command
    return "npm test"


def _python_check(root: Path, folders: list[str]) -> str | None:
    python = _interpreter(root, folders)
    tests = [path for pattern in _PYTHON_TEST_GLOBS for path in root.glob(pattern)]
    requirements = [path.name for path in root.glob("requirements*.txt")]
    if "pytest" in _read(root, "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", *requirements):
        return f"{python} -m pytest -q"
    if (root / "manage.py").exists():
        return f"{python} manage.py test"
    has_plain_test_functions = any("TestCase" not in _read(root, path) for path in tests[:5])
    if has_plain_test_functions or any(root.glob("test*/conftest.py")):
        return f"{python} -m pytest -q"
    if tests:
        return _unittest_check(root, python, tests)
    return None


def _unittest_check(root: Path, python: str, tests: list[Path]) -> str:
    folders = sorted({path.parent.relative_to(root) for path in tests})
    if all(_is_package(root, folder) for folder in folders):
        return f"{python} -m unittest"
    # unittest finds nothing in a folder that is no package, and before Python 3.12 that is a pass.
    return " && ".join(f"{python} -m unittest discover -s {shlex.quote(str(folder))}" for folder in folders)


def _is_package(root: Path, folder: Path) -> bool:
    """Return whether the folder, and each folder between it and the root, has an __init__.py."""
    return all((root / part / "__init__.py").exists() for part in (folder, *folder.parents) if part.parts)


def _interpreter(root: Path, folders: list[str]) -> str:
    for folder in folders:
        if "/" not in folder and _is_virtual_environment(root / folder):
            return f"{folder}/bin/python"
    return "python3"


def _is_virtual_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists()


def _read(root: Path, *names: str | Path) -> str:
    """Return the joined text of those of the files that exist."""
    paths = [root / name for name in names if os.path.isfile(root / name)]
    return "\n".join(decode(read_start(path, _MAX_BYTES_READ), errors="replace") for path in paths)
