"""Reading which tests failed from what `go test` prints, with or without `-v` or `-json`.

A package whose tests all ran prints a line `FAIL` before the line with its name. One that panicked, exited or timed out
does not.
"""

import re
from collections import defaultdict

import msgspec

from ramet.supervisor.log.events import FailedTest

# A test may have printed something without a line end before any of these.
_RESULT = re.compile(r"--- (FAIL|PASS|SKIP): (\S+) \([\d.]+s\)$")
_TURN = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) +(\S*)$")
_FINISHED = re.compile(r"(?:^|[a-z0-9.}\]])FAIL$")  # but not the last word of a test's own message
_PACKAGE_FAILED = re.compile(r"FAIL\t(\S+)\s(.*)")
_PACKAGE_PASSED = re.compile(r"ok  \t\S+\t")
_LOGGED = re.compile(r"\s+\S+\.go:\d+: ")
_CRASH = re.compile(r"panic: |fatal error: |signal: |exit status (?!1$)|\*\*\* Test killed")
_MAX_LEVELS = 100


class _Event(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


class _Package:
    """The lines of one package."""

    def __init__(self) -> None:
        self.failed: dict[str, None] = {}  # in order
        self.finished = False
        self._lines: dict[str, list[str]] = defaultdict(list)
        self._current = ""
        self._has_ended = False  # whether the current test has printed all that is its own

    def read(self, line: str) -> None:
        result = _RESULT.search(line)
        if result and self._is_real(line, result[2]):
            self._current = result[2]
            self._has_ended = False
            if result[1] == "FAIL":
                self.failed[result[2]] = None
                self.finished = False
        elif not line.startswith(" ") and (turn := _TURN.search(line)):
            self._current = turn[1]
            self._has_ended = False
        elif _FINISHED.search(line):
            self.finished = True
            self._current = ""
        elif _CRASH.match(line):
            self.finished = False
        else:
            self._keep(line)

    def tests(self, package: str) -> list[FailedTest]:
        """Return the failed tests. One with failed subtests counts only if it has logged something itself."""
        parents = {parent for name in self.failed for parent in _parents(name)}
        return [
            FailedTest(f"{package} {name}", "\n".join(self._lines[name]))
            for name in self.failed
            if name not in parents or any(map(_LOGGED.match, self._lines[name]))
        ]

    def _keep(self, line: str) -> None:
        """Add a line to its test's output, unless a later test has printed it."""
        # Go indents all that follows a failure, apart from that of an example.
        if self._current in self.failed and not self._current.startswith("Example") and not line.startswith(" "):
            self._has_ended = True
        if not self._has_ended or _LOGGED.match(line):
            self._lines[self._owner(line)].append(line)

    def _is_real(self, line: str, name: str) -> bool:
        """Return False for a result that a test has only quoted in its log."""
        if _LOGGED.match(line):
            return False
        if line.startswith(" ") and line.lstrip().startswith("--- "):
            return any(parent in self.failed for parent in _parents(name))
        return True

    def _owner(self, line: str) -> str:
        """Return the test that printed a line. Without `-v`, a parent's later lines differ only in their indent."""
        indent = len(line) - len(line.lstrip(" "))
        if self._current in self.failed and _LOGGED.match(line):
            family = [name for name in (*_parents(self._current), self._current) if name in self.failed]
            return family[: max(indent // 4, 1)][-1]
        return self._current


def failed_tests(output: str) -> list[FailedTest]:
    """Return the failed tests, or none unless they account for the failure of every package that failed."""
    failed = []
    package = _Package()
    for line in _as_text(output):
        if ended := _PACKAGE_FAILED.fullmatch(line):
            if not package.failed or not package.finished or ended[2].startswith("["):
                return []
            failed += package.tests(ended[1])
            package = _Package()
        elif _PACKAGE_PASSED.match(line) and not package.failed:
            package = _Package()
        else:
            package.read(line)
    if package.failed:
        return []
    return failed


def _parents(name: str) -> list[str]:
    levels = name.split("/", _MAX_LEVELS)
    return ["/".join(levels[:count]) for count in range(1, len(levels))]


def _as_text(output: str) -> list[str]:
    """Return the lines of the output. The events of `-json` become the text that they carry, package by package."""
    lines = []
    packages: dict[str, list[str]] = defaultdict(list)
    for line in output.split("\n"):
        if not line.startswith(('{"Time":', '{"Action":')):
            lines.append(line)
            continue
        try:
            event = msgspec.json.decode(line, type=_Event)
        except (ValueError, RecursionError):
            return []
        pieces = packages[event.package]
        # Since Go 1.20, only the event says whose line this is.
        if event.test and _LOGGED.match(event.output):
            pieces.append(f"=== NAME  {event.test}\n")
        pieces.append(event.output)
    for pieces in packages.values():
        lines += "".join(pieces).split("\n")
    return lines
