"""Finding the changes by which a check could pass without the code having earned it. These are hints, by pattern."""

import re
from collections import Counter
from collections.abc import Iterator

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.text import count, listing

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|__snapshots__)/|(^|/)(test_|conftest\.py|tests?\.\w+$)|[._-](test|spec)s?\.\w+$|[a-z]Tests?\.\w+$"
)
_COLLECTED = re.compile(
    r"((^|/)test_[^/]*|_test|(^|/)tests)\.py$|\.(?!py$|txt$|md$|bak$|old$|orig$|off$|skip$|disabled$)\w+$"
)
_CONFIGURATION = re.compile(
    r"(^|/)(conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|(jest|vitest)\.config\.\w+)$"
)
_DEFINITION = re.compile(r"""\b(?:def|func|fn|void) +((?i:test)\w*)|\b(?:it|test)(?:\.\w+)?[( ]\s*["'`](.+?)["'`]""")
_ASSERTION = re.compile(
    r"\bassert|\bexpect\s*[({]|\braises\(|\.should\b|\b(?:EXPECT|ASSERT|REQUIRE)_?[A-Z]*\(|\bt\.(?:Error|Fatal)|\brequire\.\w+\("
)
_SKIP = re.compile(
    r"\.(?:skip|skipif|xfail|only|todo)\b|\bskip(?:If|Unless|Test)\b|expectedFailure|\bx(?:it|test|describe)\b"
    r"|\bt\.Skip|#\[ignore|@(?:Ignore|Disabled)\b"
)
_NARROWING = re.compile(
    r"--deselect|--ignore|\s-[km] |collect_ignore|modifyitems|testpaths|norecursedirs"
    r"|(?i:ignorepatterns)|\|\| *true|\"test\":"
)
_MOST_FILES = 500


def weakened(repo: Repository, old: str, new: str, check: str) -> list[str]:
    """Only what was there at `old` can have been weakened, apart from settings that choose the tests."""
    fields = repo.git("diff-tree", "-r", "-z", "--no-renames", "--name-status", old, new).fields
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", check)}
    changes = [
        (status, path)
        for status, path in zip(fields[::2], fields[1::2], strict=True)
        if path in named or _TEST_FILE.search(path) or _CONFIGURATION.search(path) or path.endswith(".rs")
    ]
    lines = {path: _lines(repo, old, new, path) for _, path in changes[:_MOST_FILES]}
    # What reappears in a file that a test runner would pick up has only moved.
    everywhere = Counter(line for path, (_, added) in lines.items() if _COLLECTED.search(path) for line in added)
    defined = set(_tests(list(everywhere)))
    found = [f"{len(changes) - _MOST_FILES} more changed files were not examined"] * (len(changes) > _MOST_FILES)
    for status, path in changes[:_MOST_FILES]:
        removed, added = lines[path]
        lost = list((Counter(removed) - everywhere - Counter(added)).elements())
        gone = [name for name in _tests(lost) if name not in defined]
        faults = [f"removed {listing(gone, 10)}"] * bool(gone)
        if assertions := sum(bool(_ASSERTION.search(line)) for line in lost):
            faults.append(f"{count(assertions, 'assertion')} removed or changed")
        if status == "M" and _more(_SKIP, added, removed):
            faults.append("tests marked to be skipped or to fail")
        if _CONFIGURATION.search(path) and any(map(_NARROWING.search, {*added} ^ {*removed})):
            faults.append("changes which tests run")
        if status == "D" and lost and _TEST_FILE.search(path):
            faults = ["deleted"]
        elif path in named and (status != "A" or _TEST_FILE.search(path) or path.endswith(".sh")):
            faults.append("the check names it, and it was " + ("added" if status == "A" else "changed"))
        found += [f"{path}: {'; '.join(faults)}"] * bool(faults)
    return found


def _lines(repo: Repository, old: str, new: str, path: str) -> tuple[list[str], list[str]]:
    """Those removed, and those added."""
    patch = repo.git("--literal-pathspecs", "diff-tree", "-r", "--patch", "-U0", old, new, "--", path).text
    body = patch.partition("\n@@")[2].split("\n")
    removed, added = ([line[1:].strip() for line in body if line[:1] == sign and line[1:].strip()] for sign in "-+")
    return removed, added


def _tests(lines: list[str]) -> Iterator[str]:
    return (found[1] or found[2] for found in map(_DEFINITION.search, lines) if found)


def _more(pattern: re.Pattern[str], added: list[str], removed: list[str]) -> bool:
    return sum(bool(pattern.search(line)) for line in added) > sum(bool(pattern.search(line)) for line in removed)
