"""Reading a JUnit report that a child's code has written. The format has no standard, so this follows real tools."""

from dataclasses import dataclass, field
from xml.parsers import expat

from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.runner import Namesakes

_MAX_DEPTH = 64
_KEPT_OUTPUT = 20_000
_SUITES = ("testsuite", "testsuites")
_FAILURES = ("failure", "error")
# Surefire's words for a try that failed before the last one.
_EARLIER_TRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_OUTPUTS = (*_FAILURES, "system-out", "system-err")


class BadReport(Exception):
    """The report is damaged, or tells of a failure that is no test's."""


@dataclass
class Cases:
    """What a report says of its tests."""

    count: int = 0
    failed: list[FailedTest] = field(default_factory=list)


def read_junit(content: bytes, namesakes: Namesakes | None = None) -> Cases:
    """Return the tests of a report. A name is `classname.name`, or just the name where there is no other class name.

    The reports of one run share their `namesakes`.
    """
    reader = _Reader(namesakes or Namesakes())
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    # No runner writes a document type, and the entities in one can grow to any size.
    parser.StartDoctypeDeclHandler = _refuse
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError):
        raise BadReport from None
    return reader.cases


def _refuse(*_: object) -> None:
    raise BadReport


@dataclass
class _Case:
    name: str
    not_run: bool
    failed: bool
    output: str = ""
    message: str = ""  # that of the failure which is being read
    body_start: int = 0  # where that failure's text begins in the output


class _Reader:
    """Follows the parser's events, and holds the output of the failed tests only."""

    def __init__(self, namesakes: Namesakes) -> None:
        self.cases = Cases()
        self._namesakes = namesakes
        self._open: list[str] = []
        self._case: _Case | None = None
        self._faults = 0
        self._due: list[int] = []  # for each open suite, the faults that there must be at its end

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) >= _MAX_DEPTH or (not self._open and tag not in _SUITES):
            raise BadReport
        self._open.append(tag)
        if tag in _SUITES:
            # RSpec counts an error outside its examples here, and nowhere else.
            self._due.append(self._faults + _number(attributes, "failures") + _number(attributes, "errors"))
        elif tag == "testcase":
            self._begin_case(attributes)
        elif tag in _FAILURES:
            self._add_failure(attributes.get("message", ""))
        elif tag in _EARLIER_TRIES:
            self._faults += 1
        elif tag == "skipped" and self._case and self._case.not_run:
            # CTest fails a test that it could not start, but reports it as skipped.
            message = attributes.get("message", "")
            if message.startswith(("Unable to find", "Required Files Missing", "Fixture dependency failed")):
                self._add_failure(message)
                self._end_failure()

    def text(self, text: str) -> None:
        if self._case and self._open[-1] in _OUTPUTS and len(self._case.output) < _KEPT_OUTPUT:
            self._case.output += text[:_KEPT_OUTPUT]

    def end(self, tag: str) -> None:
        self._open.pop()
        if tag in _SUITES and self._faults < self._due.pop():
            raise BadReport
        if tag == "testcase" and self._case:
            self.cases.count += 1
            name = self._namesakes.number(self._case.name)
            if self._case.failed:
                self.cases.failed.append(FailedTest(name, self._case.output))
            self._case = None
        elif tag in _FAILURES:
            self._end_failure()
        elif tag in _OUTPUTS:
            self._end_line()

    def _begin_case(self, attributes: dict[str, str]) -> None:
        if self._case:
            raise BadReport
        parts = dict.fromkeys([attributes.get("classname"), attributes.get("name")])
        status = attributes.get("status")
        self._case = _Case(".".join(filter(None, parts)), status == "notrun", failed=status in ("fail", "failed"))

    def _add_failure(self, message: str) -> None:
        # pytest reports a file that it could not import as a test.
        if not self._case or message == "collection failure":
            raise BadReport
        self._faults += 1
        self._case.failed = True
        self._case.message = message[:_KEPT_OUTPUT]
        self._case.body_start = len(self._case.output)

    def _end_failure(self) -> None:
        """Put the failure's message before its text, unless the text repeats it."""
        case = self._case
        if not case or case.body_start >= _KEPT_OUTPUT:
            return
        body = case.output[case.body_start :]
        if case.message.strip() not in body:
            case.output = f"{case.output[: case.body_start]}{case.message}\n{body}"
        self._end_line()

    def _end_line(self) -> None:
        if self._case and len(self._case.output) < _KEPT_OUTPUT:
            self._case.output += "\n"


def _number(attributes: dict[str, str], name: str) -> int:
    return int(attributes.get(name) or 0)
