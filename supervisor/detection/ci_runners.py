"""The test runners that are taken from a project's CI, and how each call is spelled for the user's checkout."""

import posixpath
import re
import shlex
from typing import NamedTuple

from ramet.supervisor.detection import javascript, python
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import Language
from ramet.supervisor.detection.makefiles import makefile_with
from ramet.supervisor.merge.suites.launchers import Call

SHIPS = re.compile(r"(?i)\bsudo\b|deploy|publish")

# These options only make reports for CI, and some of them need a plugin. The first kind takes a value.
_REPORT_OPTIONS = re.compile(r"--cov(?:-report|-config|-fail-under)?|--junit-?xml|--color|-cover(?:profile|mode|pkg)")
_REPORT_SWITCHES = re.compile(r"-v+\d?|--verbose|-q|--quiet|--cov-(?:branch|append)|-cover")
# With any of these, the runner runs no tests, or only those that are left out as a rule.
_RUNS_NO_TESTS = re.compile(r"--no-run|-c|--collect-only|--co|--?list|--help|--version|--ignored|-(?:bench|fuzz)\b.*")
# With these words alone, a runner still runs all the tests.
_KEEPS_ALL_TESTS = re.compile(
    r"\./\.\.\.|(?:\./)?tests?/?|--workspace|--all|--all-features|--locked|--no-fail-fast|-race|-count=1|-r[a-zA-Z]+"
)
_WHOLE_SUITE = re.compile(r"(?:(?:run|ci)[-_:]?)?tests?(?:[-_:](?:ci|all))?")
_PART_OF_A_SUITE = re.compile(r"unit[-_:]?tests?|tests?[-_:](?:unit|run|cov|coverage)")


class RunnerCall(NamedTuple):
    """A call that runs tests."""

    command: str
    language: Language  # `OTHER` if the call does not tell
    is_whole: bool


def recognize(call: Call, files: ProjectFiles) -> RunnerCall | None:
    """Return how to run the tests that `call` runs, or None if it is not known to run any."""
    arguments = _without_reports([word.text for word in call.arguments])
    if any(_RUNS_NO_TESTS.fullmatch(word) for word in arguments):
        return None
    path = posixpath.normpath(call.head[-1].text)
    match call.program, arguments:
        case "pytest" | "py.test", _:
            return _runner(f"{python.interpreter(files)} -m pytest -q", arguments, Language.PYTHON)
        case "unittest", _:
            # Without the folder in which CI starts it, it may find nothing and pass.
            return _runner(f"{python.interpreter(files)} -m unittest", arguments, Language.PYTHON, may_be_whole=False)
        case "manage.py", ["test", *rest] if path in files:
            return _runner(f"{python.interpreter(files)} {shlex.quote(path)} test", rest, Language.PYTHON)
        case "cargo", ["test", *rest] if "Cargo.toml" in files:
            is_partial = "[workspace" in files.read("Cargo.toml") and not {"--workspace", "--all"} & {*rest}
            return _runner("cargo test", rest, Language.RUST, may_be_whole=not is_partial)
        case "go", ["test", *rest]:
            return _runner("go test", rest, Language.GO, may_be_whole="./..." in rest)
        case (("npm" | "pnpm" | "yarn" | "bun"), (["run", name] | [name])):
            return _package_script(files, name)
        case "make", [target] if makefile_with(files, target):
            return _by_name(target, f"make {target}", Language.OTHER)
        case (("bash" | "sh"), [script]):
            return _own_script(files, posixpath.normpath(script), call.program)
        case _, []:
            return _own_script(files, path, None)
    return None


def _without_reports(arguments: list[str]) -> list[str]:
    kept = []
    awaits_value = False
    for word in arguments:
        is_value = awaits_value and not word.startswith("-")
        awaits_value = bool(_REPORT_OPTIONS.fullmatch(word))
        is_report = _REPORT_OPTIONS.fullmatch(word.partition("=")[0]) or _REPORT_SWITCHES.fullmatch(word)
        if not is_value and not is_report:
            kept.append(word)
    return kept


def _runner(program: str, arguments: list[str], language: Language, *, may_be_whole: bool = True) -> RunnerCall:
    is_whole = may_be_whole and all(_KEEPS_ALL_TESTS.fullmatch(word) for word in arguments)
    return RunnerCall(" ".join([program, *map(shlex.quote, arguments)]), language, is_whole)


def _package_script(files: ProjectFiles, name: str) -> RunnerCall | None:
    text = javascript.scripts(files).get(name)
    if text is None or SHIPS.search(text):
        return None
    return _by_name(name, javascript.run_script(files, name), Language.JAVASCRIPT)


def _own_script(files: ProjectFiles, path: str, shell: str | None) -> RunnerCall | None:
    if path not in files or SHIPS.search(files.read(path)):
        return None
    name, ending = posixpath.splitext(posixpath.basename(path))
    if ending == ".py":
        return _by_name(name, f"{python.interpreter(files)} {shlex.quote(path)}", Language.PYTHON)
    if ending not in ("", ".sh", ".bash"):
        return None
    command = shlex.quote(f"./{path}")
    return _by_name(name, f"{shell} {command}" if shell else command, Language.OTHER)


def _by_name(name: str, command: str, language: Language) -> RunnerCall | None:
    """Judge a script or a target by its name."""
    if _WHOLE_SUITE.fullmatch(name):
        return RunnerCall(command, language, is_whole=True)
    if _PART_OF_A_SUITE.fullmatch(name):
        return RunnerCall(command, language, is_whole=False)
    return None
