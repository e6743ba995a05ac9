"""What Jest and Vitest share. A test's name is its file and its titles, as in `src/cart.test.js > total > is zero`.

Both write the same kind of JSON report. Neither can leave out a test of one file only, so known failures run too, and
the report is the judge.
"""

import posixpath
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from ramet.supervisor.approvals.words import Word
from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.chain import spelled
from ramet.supervisor.merge.suites.launchers import Call, option_name
from ramet.supervisor.merge.suites.runner import (
    Failure,
    Namesakes,
    Runner,
    Step,
    batches,
    regex_literal,
    without_number,
)

_BETWEEN = " > "
# Each call takes a second or so. With more files than this, the tests of many files share a call.
_MAX_SEPARATE_FILES = 4
# What follows one of these is no value of it.
_SWITCHES = ("--ci", "--coverage", "--runInBand", "-i", "--verbose", "--silent", "--forceExit", "--run", "run")


class _Case(msgspec.Struct, rename="camel"):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class _File(msgspec.Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_Case]


class Results(msgspec.Struct, rename="camel", kw_only=True):
    """The part of the JSON report that both runners write."""

    test_results: list[_File]
    num_failed_tests: int


R = TypeVar("R", bound=Results)


@dataclass(frozen=True)
class Invocation:
    """A stage that runs Jest or Vitest. Whatever is put behind its words reaches the runner."""

    head: Sequence[Word]
    arguments: Sequence[Word]
    in_script: Sequence[Word] = ()  # the arguments that a script of package.json puts before those
    folder: str = "."  # where the runner starts, from the stage's folder

    @classmethod
    def direct(cls, call: Call) -> "Invocation":
        return cls(call.head, call.arguments)

    def has(self, *options: str) -> bool:
        return any(option_name(word) in options for word in (*self.in_script, *self.arguments))


class JavaScriptRunner(Runner):
    """The steps and the report of a stage that runs Jest or Vitest."""

    family = "javascript"
    reads_output = True

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation

    @abstractmethod
    def report_options(self, path: str) -> list[str]:
        """Return the options that make the runner also write its JSON report."""

    @abstractmethod
    def thorough_options(self) -> list[str]:
        """Return the options with which a failed test keeps nothing else from being judged."""

    @abstractmethod
    def subset_options(self) -> list[str]:
        """Return the options that turn off what judges the whole suite."""

    @abstractmethod
    def file_filter(self, path: str) -> str:
        """Return the argument that selects a file."""

    def owns(self, name: str) -> bool:
        path, separator, _ = name.partition(_BETWEEN)
        return bool(separator) and "::" not in path

    def whole(self, scratch: str, skipped: Sequence[str]) -> Step:
        options = self.thorough_options() if skipped else []
        return self._step(self.invocation.arguments, f"{scratch}/report.json", options, names=())

    def subset(self, scratch: str, names: Sequence[str]) -> list[Step]:
        steps = []
        for number, group in enumerate(_groups(names)):
            options = self._selection(group)
            if not self.invocation.has("--passWithNoTests", "--pass-with-no-tests"):
                options.insert(0, "--passWithNoTests")
            steps.append(self._step(self._without_files(), f"{scratch}/report-{number}.json", options, group))
        return steps

    def rerun(self, names: Sequence[str]) -> str | None:
        filters_already = self.invocation.has("-t", "--testNamePattern", "--test-name-pattern", "--runTestsByPath")
        # A shard of fewer files is another shard, and a file above the runner's folder matches no filter.
        if filters_already or self.invocation.has("--shard") or any(name.startswith("../") for name in names):
            return None
        words = [*self.invocation.head, *self._without_files()]
        return " && ".join(spelled(words, *self._selection(group)) for group in _groups(names))

    async def read_report(self, failure: Failure, kind: type[R]) -> R | None:
        try:
            return msgspec.json.decode(await failure.files.read(failure.step.report) or b"", type=kind)
        except (ValueError, RecursionError):
            return None

    def failed_tests(self, failure: Failure, results: Results) -> list[FailedTest]:
        """Return the failed tests of a report, or none if a file failed without one."""
        folder = posixpath.normpath(posixpath.join(failure.folder, self.invocation.folder))
        namesakes = Namesakes()
        failed = []
        for file in results.test_results:
            if not file.name.startswith("/") or _BETWEEN in file.name:
                return []
            if file.status == "failed" and not any(case.status == "failed" for case in file.assertion_results):
                return []
            path = posixpath.relpath(file.name, folder)
            for case in file.assertion_results:
                name = namesakes.number(_BETWEEN.join([path, *case.ancestor_titles, case.title]))
                if case.status == "failed":
                    failed.append(FailedTest(name, "\n".join(case.failure_messages or ())))
        if len(failed) != results.num_failed_tests:
            return []
        return failed

    def _step(self, arguments: Sequence[Word], report: str, options: Sequence[str], names: Sequence[str]) -> Step:
        for_report = self.report_options(report)
        # A package manager prints the script with its arguments, and the runner says where the report is.
        echoed = "".join(f" {_quoted_somehow(option)}" for option in for_report)
        announced = r"(?m)^(?:Test results|JSON report) written to:? .*/ramet-\w+/\d+/report[-\d]*\.json\n"
        command = spelled([*self.invocation.head, *arguments], *for_report, *options)
        return Step(command, names, noise=(re.compile(echoed), re.compile(announced)), report=report)

    def _selection(self, names: Sequence[str]) -> list[str]:
        """Return the arguments that select these tests."""
        paths: dict[str, None] = {}
        patterns: dict[str, None] = {}
        for name in names:
            path, _, titles = without_number(name).partition(_BETWEEN)
            paths[self.file_filter(path)] = None
            # The runners join titles with a space, and a title may itself hold the sign that Ramet joins them with.
            patterns[regex_literal(titles).replace(_BETWEEN, " (> )?")] = None
        return [*self.subset_options(), f"--testNamePattern=^({'|'.join(patterns)})$", *paths]

    def _without_files(self) -> list[Word]:
        """Return the stage's arguments, without those that certainly select files."""
        kept: list[Word] = []
        for word in self.invocation.arguments:
            before = [*self.invocation.in_script, *kept][-1:]
            is_free = all(earlier.text in _SWITCHES or "=" in earlier.text for earlier in before)
            if not is_free or word.could_hide_flag or word.text.startswith("-") or word.text == "run":
                kept.append(word)
        return kept


def _quoted_somehow(text: str) -> str:
    """Return a pattern for an argument as a package manager prints it: in quotes, with backslashes, or as it is."""
    characters = "".join(rf"\\?{re.escape(character)}" for character in text)
    return f"[\"']?{characters}[\"']?"


def _groups(names: Sequence[str]) -> list[list[str]]:
    """Return the names that each call is to run. A filter of titles holds for all the files of its call."""
    by_file = defaultdict(list)
    for name in names:
        by_file[name.partition(_BETWEEN)[0]].append(name)
    if len(by_file) > _MAX_SEPARATE_FILES:
        return list(batches(names))
    return [batch for its_names in by_file.values() for batch in batches(its_names)]
