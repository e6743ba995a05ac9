"""The usual ways to test a JavaScript or TypeScript project."""

import re

import msgspec

from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import Language

_MANAGER_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_SCRIPT_NAMES = ("test", "test:ci", "test:run", "test:unit")
# `npm init` writes a script that only fails with these words, and a script that watches never ends.
_USELESS = re.compile(r"no test specified|--watch(?:All)?(?:\s|$)|\bvitest (?:watch|dev)\b")


class _Package(msgspec.Struct):
    scripts: dict[str, object] = {}
    workspaces: object = None
    manager: object = msgspec.field(default=None, name="packageManager")


def candidates(files: ProjectFiles) -> list[Candidate]:
    """Return the commands that may run the project's JavaScript tests, the likeliest first."""
    usable = scripts(files)
    checks = [run_script(files, name) for name in _SCRIPT_NAMES if name in usable]
    if "test" not in usable and _members_have_tests(files):
        if "pnpm-workspace.yaml" in files:
            checks.insert(0, "pnpm -r test")
        elif _package(files).workspaces and _manager(files) == "npm":
            checks.insert(0, "npm test --workspaces --if-present")
    # Some tests import what the build makes.
    if checks and "build" in usable:
        checks.insert(1, f"{run_script(files, 'build')} && {checks[0]}")
    return [Candidate(check=check, language=Language.JAVASCRIPT, source="package.json") for check in checks]


def scripts(files: ProjectFiles, manifest: str = "package.json") -> dict[str, str]:
    """Return the scripts of a package that could serve as a check, by name."""
    declared = _package(files, manifest).scripts
    return {name: text for name, text in declared.items() if isinstance(text, str) and not _USELESS.search(text)}


def run_script(files: ProjectFiles, name: str) -> str:
    """Return the command with which the project's package manager runs a script."""
    manager = _manager(files)
    # `bun test` is Bun's own runner, and not the script.
    if name == "test" and manager != "bun":
        return f"{manager} test"
    return f"{manager} run {name}"


def _members_have_tests(files: ProjectFiles) -> bool:
    return any("test" in scripts(files, path) for path in files.matching("*/package.json", "*/*/package.json"))


def _manager(files: ProjectFiles) -> str:
    named = str(_package(files).manager).partition("@")[0]
    if named in ("npm", *_MANAGER_BY_LOCK_FILE.values()):
        return named
    lock_file = files.first(*_MANAGER_BY_LOCK_FILE)
    if lock_file:
        return _MANAGER_BY_LOCK_FILE[lock_file]
    # A member of a workspace has no lock file of its own.
    if files.outer and "package-lock.json" not in files:
        return _manager(files.outer)
    return "npm"


def _package(files: ProjectFiles, manifest: str = "package.json") -> _Package:
    try:
        return msgspec.json.decode(files.read(manifest), type=_Package)
    except (ValueError, RecursionError):
        return _Package()
