"""Reading a JUnit report, which nobody vouches for. The format has no standard, so this follows real tools."""

from collections.abc import Callable
from typing import NamedTuple
from xml.parsers import expat

from msgspec import Struct

_MAX_DEPTH = 64
_KEPT_OUTPUT = 20_000
_SUITES = ("testsuite", "testsuites")
_FAILURES = ("failure", "error")
# Surefire's words for a try that failed before the last one.
_EARLIER_TRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_OUTPUTS = (*_FAILURES, "system-out", "system-err")


class BadReport(Exception):
    """The report cannot be used. The text says why."""


class Case(Struct, kw_only=True):
    """One test of a report. Only the start of a long output is kept."""

    attributes: dict[str, str]
    suite: dict[str, str]  # These are the attributes of the suite that holds the test.
    failed: bool
    message: str = ""  # This is the message of the test's first failure.
    output: str = ""

    @property
    def full_name(self) -> str:
        """Return `classname.name`, or just the name where there is no other class name."""
        parts = dict.fromkeys([self.attributes.get("classname"), self.attributes.get("name")])
        return ".".join(filter(None, parts))


def read_cases(content: bytes | str, take: Callable[[Case], None]) -> bool:
    """Give each test to `take`, in order. Return whether the tests explain every failure that the report tells of."""
    reader = _Reader(take)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    # No runner writes a document type, and the entities in one can grow to any size.
    parser.StartDoctypeDeclHandler = _refuse_document_type
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise BadReport(str(error)) from None
    return reader.is_explained


def _refuse_document_type(*_: object) -> None:
    raise BadReport("it has a DOCTYPE")


class _Suite(NamedTuple):
    attributes: dict[str, str]
    faults_due: int  # This many faults must have been read at the suite's end.


class _Reader:
    """Follows the parser's events, and holds one test at a time."""

    def __init__(self, take: Callable[[Case], None]) -> None:
        self.is_explained = True
        self._take = take
        self._open: list[str] = []
        self._suites: list[_Suite] = []
        self._case: Case | None = None
        self._faults = 0
        self._message = ""  # that of the failure which is being read
        self._body_start = 0  # where that failure's text begins in the output

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) >= _MAX_DEPTH:
            raise BadReport(f"it is nested more than {_MAX_DEPTH} deep, which is the limit")
        if not self._open and tag not in _SUITES:
            raise BadReport(f"it starts with <{tag}>, and not with <testsuites> or <testsuite>")
        self._open.append(tag)
        if tag in _SUITES:
            # RSpec counts an error outside its examples here, and nowhere else.
            due = self._faults + _number(attributes, "failures") + _number(attributes, "errors")
            self._suites.append(_Suite(attributes, due))
        elif tag == "testcase":
            self._begin_case(attributes)
        elif tag in _FAILURES:
            self._add_failure(attributes.get("message", ""))
        elif tag in _EARLIER_TRIES:
            self._faults += 1
        elif tag == "skipped" and self._case and self._case.attributes.get("status") == "notrun":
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
        if tag in _SUITES and self._faults < self._suites.pop().faults_due:
            self.is_explained = False
        if tag == "testcase" and self._case:
            self._take(self._case)
            self._case = None
        elif tag in _FAILURES:
            self._end_failure()
        elif tag in _OUTPUTS:
            self._end_line()

    def _begin_case(self, attributes: dict[str, str]) -> None:
        if self._case:
            raise BadReport("one <testcase> stands inside another")
        failed = attributes.get("status") in ("fail", "failed")
        self._case = Case(attributes=attributes, suite=self._suites[-1].attributes, failed=failed)

    def _add_failure(self, message: str) -> None:
        if not self._case:
            self.is_explained = False
            return
        self._faults += 1
        self._message = message[:_KEPT_OUTPUT]
        self._body_start = len(self._case.output)
        self._case.failed = True
        self._case.message = self._case.message or self._message

    def _end_failure(self) -> None:
        """Put the failure's message before its text, unless the text repeats it."""
        case = self._case
        if not case or self._body_start >= _KEPT_OUTPUT:
            return
        body = case.output[self._body_start :]
        if self._message.strip() not in body:
            case.output = f"{case.output[: self._body_start]}{self._message}\n{body}"
        self._end_line()

    def _end_line(self) -> None:
        if self._case and len(self._case.output) < _KEPT_OUTPUT:
            self._case.output += "\n"


def _number(attributes: dict[str, str], name: str) -> int:
    return int(attributes.get(name) or 0)
