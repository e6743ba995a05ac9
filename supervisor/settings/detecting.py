"""`ramet init`: a project's test command and dependency folders, told from its files. Nothing is run."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomli_w

from ramet.supervisor.git.checkout import dependency_folders
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings

_FOLDERS = (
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
_BY_FILE = {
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
_BY_LOCK = {
    "pnpm-lock.yaml": "pnpm test",
    "yarn.lock": "yarn test",
    "bun.lock": "bun run test",
    "bun.lockb": "bun run test",
}
# Each command keeps the versions that are locked, and adds what the manifests now lack.
_RELOCK = {
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "package-lock.json": "npm install --package-lock-only",
    "pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
}


def dependencies(repo: Repository) -> list[str]:
    found = [] if repo.in_place else dependency_folders(repo, _FOLDERS)
    # A folder with such a name may also hold secrets.
    return [one for one in found if Path(one).name not in ("env", ".env") or (repo.root / one / "pyvenv.cfg").exists()]


def checks(root: Path, folders: list[str]) -> list[str]:
    """The likeliest first. A project's own `make test` knows best."""
    found = ["make test"] * bool(re.search(r"(?m)^test\s*:(?!=)", _read(root, "Makefile", "GNUmakefile", "makefile")))
    with suppress(ValueError, KeyError, TypeError):
        if "no test specified" not in json.loads(_read(root, "package.json"))["scripts"]["test"]:
            found.append(next((command for name, command in _BY_LOCK.items() if (root / name).exists()), "npm test"))
    found += [*_python(root, folders), *(command for name, command in _BY_FILE.items() if (root / name).exists())]
    return list(dict.fromkeys(found))


def config_text(root: Path, commands: list[str], folders: list[str]) -> str:
    lines = ["# Must pass on the merged result before the result branch moves. It runs in a sandbox with no network.\n"]
    lines += [
        "# " * (number > 0 or not commands) + tomli_w.dumps({"check": one})
        for number, one in enumerate(commands or ["make test"])
    ]
    names = dict.fromkeys([*(Path(folder).name for folder in folders), *Settings().dependencies])
    lines += ["\n# Untracked folders with these names, at any depth, are lent to each child.\n"]
    lines += [f"dependencies = {json.dumps(list(names))}\n"]
    locks = [f'{{ paths = ["{name}"], command = "{how}" }}' for name, how in _RELOCK.items() if (root / name).exists()]
    if locks:
        lines += [
            "\n# Make lock files again, instead of merging them as text. That needs your registry in `network`.\n"
        ]
        lines += [f"# generated = [{', '.join(locks)}]\n"]
    return "".join(lines)


def _python(root: Path, folders: list[str]) -> Iterator[str]:
    environments = (
        f"{folder}/bin/python" for folder in folders if "/" not in folder and (root / folder / "pyvenv.cfg").exists()
    )
    python = next(environments, "python3")
    tests = [
        path
        for pattern in ("test_*.py", "test*/test_*.py", "test*/*/test_*.py", "*/tests/test_*.py")
        for path in root.glob(pattern)
    ]
    declared = _read(
        root,
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "pytest.ini",
        *(path.name for path in root.glob("requirements*.txt")),
    )
    if "pytest" not in declared and (root / "manage.py").exists():
        yield f"{python} manage.py test"
    elif (
        "pytest" in declared
        or any(root.glob("test*/conftest.py"))
        or any("TestCase" not in _read(root, path) for path in tests[:5])
    ):
        yield f"{python} -m pytest -q"
    elif tests:
        # unittest finds nothing in a folder that is no package, and before Python 3.12 that is a pass.
        places = sorted({path.parent.relative_to(root) for path in tests})
        packaged = all(
            (root / part / "__init__.py").exists() for one in places for part in (one, *one.parents) if part.parts
        )
        starts = [""] if packaged else [f" discover -s {shlex.quote(str(one))}" for one in places]
        yield " && ".join(f"{python} -m unittest{start}" for start in starts)


def _read(root: Path, *names: str | Path) -> str:
    paths = (root / name for name in names if os.path.isfile(root / name))
    return "\n".join(path.read_text("utf-8-sig", errors="replace") for path in paths)
