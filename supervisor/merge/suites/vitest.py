"""Vitest. `javascript.py` has what it shares with Jest."""

import glob
import posixpath
import re
from collections.abc import Sequence

from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.chain import Stage
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.javascript import Invocation, JavaScriptRunner, Results
from ramet.supervisor.merge.suites.launchers import Call
from ramet.supervisor.merge.suites.runner import Failure, Report, Runner, asked_for

_NAME = r"""["'][\w-]+["']"""
_PLAIN_REPORTERS = re.compile(rf"\breporters\s*:\s*({_NAME}|\[(?:\s*+{_NAME}\s*+,?)*+\s*\])\s*[,}}\n]")
# The report says nothing of errors outside tests, so the summary on the screen is needed too.
_SUMMARY = re.compile(r"^ *Test Files  \d+ failed", re.MULTILINE)
_OUTSIDE_TESTS = re.compile(
    r"⎯ (?:Failed Suites \d+|Unhandled Errors?) ⎯|^ +Errors  \d+ error|^error during close", re.M
)
_THRESHOLD = re.compile(r"^ERROR: (?:Coverage for|Uncovered) ", re.MULTILINE)
# On the screen, tests that failed alike share one error. Its stack follows the difference between the values.
_HEADING = re.compile(r" FAIL  (?:\|[^|]*\| | \S+  )?(.*)")
_STACK = " \N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT} "


async def recognize(stage: Stage, call: Call, files: Files) -> Runner | None:
    return await for_invocation(stage, Invocation.direct(call), files)


async def for_invocation(stage: Stage, invocation: Invocation, files: Files) -> Runner | None:
    """Return the runner, unless a JSON report cannot be had without taking away one of the user's own."""
    if invocation.has("--", "--outputFile", "--outputFile.json", "--version", "bench", "list", "related", "init"):
        return None
    words = [word.text for word in (*invocation.in_script, *invocation.arguments)]
    if stage.folder is None or invocation.has("--root", "-r") or "json" in _values(words, "--reporter"):
        return None
    folder = glob.escape(posixpath.join(stage.folder, invocation.folder))
    named = [glob.escape(path) for path in _values(words, "--config", "-c")]
    patterns = [posixpath.join(folder, name) for name in named or ("vitest.config.*", "vite.config.*")]
    config = b"\n".join((await files.matching(*patterns)).values()).decode(errors="replace")
    if re.search(r"\boutputFile\s*:\s*[^\s{]", config) and not invocation.has("--reporter"):
        return None
    if invocation.has("--reporter"):
        return Vitest(invocation, reporters=())
    if "mergeConfig" in config and "./vite.config" not in config:
        return None  # the other configuration may have reporters
    # Reporters on the command line replace those of the configuration, so these must be named again.
    lists = _PLAIN_REPORTERS.findall(config)
    if len(lists) != len(re.findall(r"\breporters\b", config)) or len(lists) > 1:
        return None
    reporters = re.findall(r"[\w-]+", "".join(lists)) or ["default"]
    if "json" in reporters:
        return None
    return Vitest(invocation, reporters)


class Vitest(JavaScriptRunner):
    """A stage that runs Vitest. It refuses most options that are given twice."""

    def __init__(self, invocation: Invocation, reporters: Sequence[str]) -> None:
        super().__init__(invocation)
        self._reporters = reporters

    def report_options(self, path: str) -> list[str]:
        return [*(f"--reporter={name}" for name in (*self._reporters, "json")), f"--outputFile.json={path}"]

    def thorough_options(self) -> list[str]:
        # Without the second, a failed test keeps the thresholds of coverage from being judged.
        wanted = {"--bail": "0", "--coverage.reportOnFailure": "true"}
        return [f"{option}={value}" for option, value in wanted.items() if not self.invocation.has(option)]

    def subset_options(self) -> list[str]:
        options = [] if self.invocation.has("--bail") else ["--bail=0"]
        return [*options, "--coverage.enabled=false"]

    def file_filter(self, path: str) -> str:
        return f"./{path}"

    def rerun(self, names: Sequence[str]) -> str | None:
        if self.invocation.has("--coverage.enabled"):
            return None
        return super().rerun(names)

    async def explain(self, failure: Failure) -> Report | None:
        results = await self.read_report(failure, Results)
        if failure.code != 1 or not results:
            return None
        if not _SUMMARY.search(failure.output) or _OUTSIDE_TESTS.search(failure.output):
            return None
        failed = self.failed_tests(failure, results)
        if not failed:
            return None
        failed_as_asked = asked_for(failure.step, _with_differences(failed, failure.output))
        if self.invocation.has("--bail"):
            return Report(failed_as_asked, doubt="with --bail, Vitest may have stopped before the other tests")
        return Report(failed_as_asked, not _THRESHOLD.search(failure.output), "a threshold of coverage was missed")


def _with_differences(failed: list[FailedTest], output: str) -> list[FailedTest]:
    """Add to each test how its values differ. The report has only `expected { …(5) } to deeply equal { …(5) }`."""
    errors = _errors_on_screen(output)
    completed = []
    for test in failed:
        message, _, stack = test.output.partition("\n")
        printed_message, _, difference = errors.get(test.name, "").partition("\n")
        if printed_message == message and difference.lstrip().startswith("- Expected"):
            completed.append(FailedTest(test.name, f"{message}\n{difference.strip()}\n{stack}"))
        else:
            completed.append(test)
    return completed


def _errors_on_screen(output: str) -> dict[str, str]:
    """Return the first error that Vitest printed for each test, without its stack."""
    errors: dict[str, str] = {}
    names: list[str] = []
    lines: list[str] = []
    for line in output.split("\n"):
        if heading := _HEADING.match(line):
            if lines:
                names, lines = [], []
            names.append(heading[1])
        elif line.startswith(_STACK):
            error = "\n".join(lines)
            for name in names:
                errors.setdefault(name, error)
            names, lines = [], []
        elif names:
            lines.append(line)
    return errors


def _values(words: Sequence[str], *options: str) -> list[str]:
    """Return the values that these options are given."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, sign, value = word.partition("=")
        if name in options:
            values.append(value if sign else following)
    return values
