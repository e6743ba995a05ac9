"""Finding the changes by which a check could pass without the code having earned it.

The findings come from patterns that cover the common test runners. They are hints, and no proof.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.text import count, listing

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|__snapshots__)/"
    r"|(^|/)(test_|conftest\.py|tests?\.\w+$)"
    r"|[._-](test|spec)s?\.\w+$"
    r"|[a-z]Tests?\.\w+$"
)
# A runner may pick up a Python file with a test's name, and any other file that is neither text nor put aside.
_COLLECTED = re.compile(
    r"((^|/)test_[^/]*|_test|(^|/)tests)\.py$|\.(?!py$|txt$|md$|bak$|old$|orig$|off$|skip$|disabled$)\w+$"
)
_CONFIGURATION = re.compile(
    r"(^|/)(conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|(jest|vitest)\.config\.\w+)$"
)
# The name of a test, as a function or as the first argument of `it` or `test`.
_DEFINITION = re.compile(r"""\b(?:def|func|fn|void) +((?i:test)\w*)|\b(?:it|test)(?:\.\w+)?[( ]\s*["'`](.+?)["'`]""")
_ASSERTION = re.compile(
    r"\bassert|\bexpect\s*[({]|\braises\(|\.should\b|\b(?:EXPECT|ASSERT|REQUIRE)_?[A-Z]*\(|\bt\.(?:Error|Fatal)|\brequire\.\w+\("
)
_SKIP = re.compile(
    r"\.(?:skip|skipif|xfail|only|todo)\b|\bskip(?:If|Unless|Test)\b|expectedFailure|\bx(?:it|test|describe)\b"
    r"|\bt\.Skip|#\[ignore|@(?:Ignore|Disabled)\b"
)
# Options and settings that choose which tests run, or that hide a failure.
_NARROWING = re.compile(
    r"--deselect|--ignore|\s-[km] |collect_ignore|modifyitems|testpaths|norecursedirs"
    r"|(?i:ignorepatterns)|\|\| *true|\"test\":"
)
_MAX_FILES = 500


@dataclass(frozen=True)
class _Change:
    """One changed file. Its lines are stripped, and blank ones are left out."""

    status: str  # as git prints it: A for added, D for deleted, M for modified
    path: str
    removed: list[str]
    added: list[str]


def find_weakened_tests(repo: Repository, old: str, new: str, check: str) -> list[str]:
    """Return a line for each file whose change from `old` to `new` may have weakened the command `check`.

    Only what was there at `old` can have been weakened, apart from settings that choose the tests.
    """
    named_by_check = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", check)}
    fields = repo.git("diff-tree", "-r", "-z", "--no-renames", "--name-status", old, new).fields
    files = [
        (status, path)
        for status, path in zip(fields[::2], fields[1::2], strict=True)
        if path in named_by_check or _may_affect_tests(path)
    ]
    changes = [_read_change(repo, old, new, status, path) for status, path in files[:_MAX_FILES]]

    # What reappears in a file that a test runner would pick up has only moved.
    moved_lines: Counter[str] = Counter()
    for change in changes:
        if _COLLECTED.search(change.path):
            moved_lines.update(change.added)
    moved_tests = set(_test_names(moved_lines))

    findings = []
    if len(files) > _MAX_FILES:
        findings.append(f"{len(files) - _MAX_FILES} more changed files were not examined")
    for change in changes:
        faults = _faults(change, moved_lines, moved_tests, is_named=change.path in named_by_check)
        if faults:
            findings.append(f"{change.path}: {'; '.join(faults)}")
    return findings


def _may_affect_tests(path: str) -> bool:
    # Rust keeps its unit tests in the source files.
    return bool(_TEST_FILE.search(path) or _CONFIGURATION.search(path) or path.endswith(".rs"))


def _read_change(repo: Repository, old: str, new: str, status: str, path: str) -> _Change:
    patch = repo.git("--literal-pathspecs", "diff-tree", "-r", "--patch", "-U0", old, new, "--", path).text
    hunks = patch.partition("\n@@")[2]
    removed = []
    added = []
    for line in hunks.split("\n"):
        text = line[1:].strip()
        if text and line.startswith("-"):
            removed.append(text)
        elif text and line.startswith("+"):
            added.append(text)
    return _Change(status=status, path=path, removed=removed, added=added)


def _faults(change: _Change, moved_lines: Counter[str], moved_tests: set[str], *, is_named: bool) -> list[str]:
    """Return the ways in which one change may weaken the check. `is_named` says that the check names its file."""
    is_test_file = bool(_TEST_FILE.search(change.path))
    lost_lines = list((Counter(change.removed) - moved_lines - Counter(change.added)).elements())
    if change.status == "D" and lost_lines and is_test_file:
        return ["deleted"]

    faults = []
    if lost_tests := [name for name in _test_names(lost_lines) if name not in moved_tests]:
        faults.append(f"removed {listing(lost_tests, 10)}")
    if assertions := _count_matches(_ASSERTION, lost_lines):
        faults.append(f"{count(assertions, 'assertion')} removed or changed")
    if change.status == "M" and _count_matches(_SKIP, change.added) > _count_matches(_SKIP, change.removed):
        faults.append("tests marked to be skipped or to fail")
    if _CONFIGURATION.search(change.path) and _count_matches(_NARROWING, set(change.added) ^ set(change.removed)):
        faults.append("changes which tests run")
    if is_named:
        if change.status != "A":
            faults.append("the check names it, and it was changed")
        elif is_test_file or change.path.endswith(".sh"):
            faults.append("the check names it, and it was added")
    return faults


def _test_names(lines: Iterable[str]) -> list[str]:
    """Return the names of the tests that these lines define."""
    matches = [_DEFINITION.search(line) for line in lines]
    return [match[1] or match[2] for match in matches if match]


def _count_matches(pattern: re.Pattern[str], lines: Iterable[str]) -> int:
    return sum(1 for line in lines if pattern.search(line))
