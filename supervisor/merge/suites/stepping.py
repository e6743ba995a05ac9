"""Running a check whose runners are known, and judging it.

The whole check runs in one shell, as the user wrote it. Before each step the shell notes the step's number in a file,
so after a failure Ramet knows whose report to read. If that report is complete and holds only known failures, a new
shell repeats the stages that shaped the old one, such as `cd`, and goes on with the next step. A subset goes on in the
same way after any explained failure, so that all of its failed tests are named.
"""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import trio

from ramet.ipc import messages as m
from ramet.supervisor.log.events import FailedTest
from ramet.supervisor.merge.suites.chain import Stage, parse_chain
from ramet.supervisor.merge.suites.files import Files
from ramet.supervisor.merge.suites.frames import without_runner_frames
from ramet.supervisor.merge.suites.result import SuiteRun
from ramet.supervisor.merge.suites.runner import Disturbed, Failure, Report
from ramet.supervisor.merge.suites.suite import MAX_COMMAND_BYTES, Planned, Suite
from ramet.supervisor.merge.suites.table import find_runners
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import clipped, encodable, listing, one_line
from ramet.supervisor.worktrees.channel import RequestFailed
from ramet.supervisor.worktrees.workspace import Sandbox

MAX_FAILED = 1000
MAX_NAME = 4000
# The characters of output that are kept for one failed test, and for all of them together.
_OUTPUT_FOR_ONE = 4000
_OUTPUT_FOR_ALL = 200_000
_OLD_FAILURES_SHOWN = 10
_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\x1b\(B")

# Runs a script for at most so many seconds, and may copy its output to a file.
Execute = Callable[[str, float, str | None], Awaitable[m.Exited]]


async def run_in_steps(
    sandbox: Sandbox,
    execute: Execute,
    command: str,
    settings: Settings,
    *,
    only: Sequence[str],
    skipped: Sequence[str],
) -> SuiteRun | None:
    """Run the check as `run_suite` describes. Return None if it must run as it was written."""
    files = Files(sandbox.worker)
    chain = parse_chain(command)
    runners = await find_runners(chain, settings, files)
    if not runners:
        return None
    suite = Suite(chain, runners)
    scratch = f"{sandbox.temp}/ramet-{os.urandom(4).hex()}"
    known = frozenset(skipped)
    try:
        if only:
            plan = suite.subset(scratch, [name for name in only if name not in known])
        else:
            plan = suite.whole(scratch, skipped)
        run = _Run(
            suite=suite, plan=plan, known=known, is_subset=bool(only), scratch=scratch, files=files, execute=execute
        )
        return await run.run(settings.check_timeout)
    except Disturbed:
        return None


@dataclass(kw_only=True)
class _Run:
    """One run of a plan, which may take several shells."""

    suite: Suite
    plan: list[Planned]
    known: frozenset[str]
    is_subset: bool
    scratch: str
    files: Files
    execute: Execute
    _output: str = ""
    _failed: dict[str, str] = field(default_factory=dict)  # each new failure's output

    async def run(self, timeout: float) -> SuiteRun:
        await self._write_files()
        deadline = trio.current_time() + timeout
        code = 0
        start = 0
        while start < len(self.plan):
            exited = await self._run_from(start, timeout)
            if exited.timed_out:
                return SuiteRun(exited.code, self._output, timed_out=True)
            if exited.code == 0:
                break
            place = await self._last_step(start)
            if not place:
                return SuiteRun(exited.code, self._output)
            index, folder = place
            planned = self.plan[index]
            report = await self._explain(planned, start, folder, exited.code)
            if report is None:
                self._note_old_failures(self.suite.still_run(planned.stage, sorted(self.known)))
                return self._without_names(planned, exited.code)
            failed = {self.suite.full_name(planned.stage, test.name): test.output for test in report.failed}
            self._note_old_failures([name for name in failed if name in self.known])
            new = {name: output for name, output in failed.items() if name not in self.known}
            self._failed |= new
            if len(self._failed) > MAX_FAILED:
                return self._without_names(planned, exited.code)
            if new:
                code = code or exited.code
                if not self.is_subset:
                    break
            elif not report.complete:
                self._note(f"Only known failures were reported, but that is no pass: {report.doubt}.")
                return self._without_names(planned, exited.code)
            start = index + 1
            timeout = max(deadline - trio.current_time(), 0.001)
        return self._result(code)

    async def _write_files(self) -> None:
        needed = {f"{self.scratch}/.keep": ""}
        for planned in self.plan:
            if planned.runner:
                needed[f"{planned.scratch}/.keep"] = ""
                needed |= {f"{planned.scratch}/{name}": text for name, text in planned.step.files.items()}
        try:
            await self.files.write(needed)
        except RequestFailed:
            raise Disturbed from None

    async def _run_from(self, start: int, timeout: float) -> m.Exited:
        """Run the steps from this one on, in one shell."""
        script = self._script(start)
        if len(script.encode()) > MAX_COMMAND_BYTES:
            path = f"{self.scratch}/script-{start}"
            await self.files.write({path: script})
            script = f'eval "$(<{shlex.quote(path)})"'
        steps = self.plan[start:]
        needs_copy = any(planned.runner and planned.runner.reads_output for planned in steps)
        exited = await self.execute(script, timeout, self._output_file(start) if needs_copy else None)
        output = exited.output
        for planned in steps:
            for noise in planned.step.noise:
                output = noise.sub("", output)
        self._output = clipped(self._output + output) if self._output else output
        return exited

    def _script(self, start: int) -> str:
        marker = shlex.quote(self._marker(start))
        commands: dict[Stage, list[str]] = defaultdict(list)
        for index, planned in enumerate(self.plan):
            if index >= start:
                note = f"{{ echo {index}; pwd -P; }} 2>/dev/null >|{marker} || :"
                if planned.runner and planned.runner.reads_times:
                    # A file's time moves in ticks of up to 10 ms, and older files must not share the marker's.
                    note = f"sleep 0.02; {note}"
                commands[planned.stage].append(f"{{ {note}; {planned.step.command}; }}")
            elif planned.stage.shapes_shell and not planned.step.names:
                commands[planned.stage].append(planned.step.command)
        texts = {stage: " && ".join(parts) for stage, parts in commands.items()}
        # Under `set -e`, a list that fails before its last command would not end the shell.
        texts |= {stage: f"{{ {texts[stage]} || exit; }}" for stage, parts in commands.items() if len(parts) > 1}
        return self.suite.chain.spell(texts.get)

    def _marker(self, start: int) -> str:
        return f"{self.scratch}/step-{start}"

    def _output_file(self, start: int) -> str:
        return f"{self.scratch}/output-{start}"

    async def _last_step(self, start: int) -> tuple[int, str] | None:
        """Return the number and the folder of the last step that began in the shell that began at `start`."""
        noted = re.fullmatch(r"(\d{1,6})\n(.*)\n", await self.files.text(self._marker(start)) or "", re.DOTALL)
        if not noted or not start <= int(noted[1]) < len(self.plan):
            return None
        return int(noted[1]), noted[2]

    async def _explain(self, planned: Planned, start: int, folder: str, code: int) -> Report | None:
        """Return the tests that account for a step's failure, if any do."""
        if not planned.runner:
            return None
        output = self._output
        if planned.runner.reads_output:
            whole = await self.files.text(self._output_file(start))
            if whole is None:
                return None
            output = _COLOUR.sub("", whole)
        failure = Failure(
            step=planned.step,
            code=code,
            output=output,
            scratch=planned.scratch,
            folder=folder,
            marker=self._marker(start),
            files=self.files,
        )
        report = await planned.runner.explain(failure)
        if report is None or len(report.failed) > MAX_FAILED + len(self.known):
            return None
        if not all(_is_usable(test.name) for test in report.failed):
            return None
        return report

    def _note(self, text: str) -> None:
        """Add a line of Ramet's own to the output."""
        if self._output and not self._output.endswith("\n"):
            self._output += "\n"
        self._output += f"[{text}]\n"

    def _note_old_failures(self, names: Sequence[str]) -> None:
        """Keep a reader from mending the known failures whose tracebacks stand in the output."""
        if names:
            shown = listing([one_line(name, 150) for name in names], _OLD_FAILURES_SHOWN)
            self._note(f"These failures are old and do not count: {shown}")

    def _without_names(self, planned: Planned, code: int) -> SuiteRun:
        """Return a failure that no tests account for. It names the stage, which may have printed nothing."""
        # In a subset, a runner's step is not its stage as the user wrote it.
        is_whole_stage = not (self.is_subset and planned.runner)
        if is_whole_stage and len(self.plan) > 1:
            self._note(f"This stage of the check failed with exit code {code}: {one_line(planned.stage.text, 300)}")
        return SuiteRun(code, self._output)

    def _result(self, code: int) -> SuiteRun:
        if not self._failed:
            return SuiteRun(code, self._output)
        keep = min(_OUTPUT_FOR_ONE, _OUTPUT_FOR_ALL // len(self._failed)) // 2
        failed = tuple(FailedTest(name, _shortened(output, keep)) for name, output in self._failed.items())
        return SuiteRun(code, self._output, failed=failed, rerun=self.suite.rerun(list(self._failed)))


def _shortened(output: str, keep: int) -> str:
    """Return what is worth keeping of a failed test's output, with at most `keep` characters from each end."""
    readable = without_runner_frames(_COLOUR.sub("", output))
    return encodable(clipped(readable.strip("\n"), keep))


def _is_usable(name: str) -> bool:
    """Return whether a name can be stored in the log, and be an argument of a command."""
    return 0 < len(name) <= MAX_NAME and "\0" not in name and encodable(name) == name
