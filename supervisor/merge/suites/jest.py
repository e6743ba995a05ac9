"""Jest. `javascript.py` has what it shares with Vitest."""

import re

from ramet.supervisor.merge.suites.chain import Stage
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.javascript import Invocation, JavaScriptRunner, Results
from ramet.supervisor.merge.suites.launchers import Call
from ramet.supervisor.merge.suites.runner import Failure, Report, Runner, asked_for, regex_literal

# A missed threshold of coverage fails the run, and is not in the report.
_THRESHOLD = re.compile(r"^Jest: .*(?:threshold|Coverage data)", re.MULTILINE)


class _Results(Results, kw_only=True):
    num_runtime_error_test_suites: int
    num_total_test_suites: int
    was_interrupted: bool


async def recognize(stage: Stage, call: Call, files: Files) -> Runner | None:
    return await for_invocation(stage, Invocation.direct(call), files)


async def for_invocation(stage: Stage, invocation: Invocation, files: Files) -> Runner | None:
    # Jest writes one JSON report, and the user's must stay. After `--`, options would be taken for files.
    if invocation.has("--json", "--outputFile", "--output-file", "--", "--listTests", "--showConfig", "--version"):
        return None
    return Jest(invocation)


class Jest(JavaScriptRunner):
    """A stage that runs Jest. If it bails out, its report is missing or lacks some files."""

    def report_options(self, path: str) -> list[str]:
        return ["--json", f"--outputFile={path}"]

    def thorough_options(self) -> list[str]:
        return [] if self.invocation.has("--bail", "-b") else ["--bail=0"]

    def subset_options(self) -> list[str]:
        options = ["--coverage=false"]
        if self.invocation.has("--collectCoverage", "--collect-coverage"):
            options.append("--collectCoverage=false")
        return options

    def file_filter(self, path: str) -> str:
        return f"/{regex_literal(path)}$"

    async def explain(self, failure: Failure) -> Report | None:
        results = await self.read_report(failure, _Results)
        if failure.code != 1 or not results or results.num_runtime_error_test_suites:
            return None
        if results.was_interrupted or len(results.test_results) != results.num_total_test_suites:
            return None
        failed = self.failed_tests(failure, results)
        if not failed:
            return None
        complete = not _THRESHOLD.search(failure.output)
        return Report(asked_for(failure.step, failed), complete, doubt="a threshold of coverage was missed")
