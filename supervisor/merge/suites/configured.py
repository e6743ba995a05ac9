"""Any runner that writes JUnit files, as the settings `check_report` and `check_subset` describe it.

The settings do not say which stage of the check runs the tests. So each stage is explained by the reports that were
written while it ran, which also keeps an old or a committed report from being believed.
"""

import shlex
from collections.abc import Mapping, Sequence

from trio.to_thread import run_sync

from ramet.supervisor.junit import BadReport
from ramet.supervisor.merge.suites.chain import Chain, Stage
from ramet.supervisor.merge.suites.early_stops import reason_to_doubt
from ramet.supervisor.merge.suites.junit import Cases, read_junit
from ramet.supervisor.merge.suites.runner import (
    NOTHING_TO_RUN,
    Disturbed,
    Failure,
    Namesakes,
    Report,
    Runner,
    Step,
    batches,
    without_number,
)
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.subset import TESTS

# From here on, a code tells of a timeout, a command that could not start, or a signal.
_FIRST_CRASH_CODE = 124


def configured_runners(chain: Chain, settings: Settings) -> dict[Stage, Runner]:
    """Return a runner for each stage of the check that the settings describe, if that is a part of `chain`."""
    described = next((inner for inner in chain.chains() if inner.text == settings.check), None)
    if not described or not settings.check_report:
        return {}
    stages = list(described.stages())
    return {
        stage: Configured(stage, settings.check_report, settings.check_subset, runs_subsets=stage is stages[0])
        for stage in stages
    }


class Configured(Runner):
    """A stage of the check that may write JUnit files.

    `check_subset` stands for the whole check. It runs in place of the first stage, and the others are left out.
    """

    family = None
    reads_output = True
    reads_times = True

    def __init__(self, stage: Stage, pattern: str, template: str | None, *, runs_subsets: bool) -> None:
        self._stage = stage
        self._pattern = pattern
        self._template = template
        self._runs_subsets = runs_subsets

    def owns(self, name: str) -> bool:
        return self._runs_subsets

    def whole(self, scratch: str, skipped: Sequence[str]) -> Step:
        return Step(self._stage.text)

    def subset(self, scratch: str, names: Sequence[str]) -> list[Step]:
        if not self._template:
            raise Disturbed
        return [Step(f"( eval {shlex.quote(self._command(batch))} )", batch) for batch in batches(names)]

    def rerun(self, names: Sequence[str]) -> str | None:
        if not self._template:
            return None
        # The runner would take such a name for an option.
        if any(name.startswith("-") for name in names) and f" -- {TESTS}" not in self._template:
            return None
        commands = [self._command(batch) for batch in batches(names)]
        if len(commands) == 1:
            return commands[0]
        return " && ".join(f"bash -c {shlex.quote(command)}" for command in commands)

    async def explain(self, failure: Failure) -> Report | None:
        if not 0 < failure.code < _FIRST_CRASH_CODE:
            return None
        reports = await failure.files.matching(self._pattern, written_since=failure.marker)
        try:
            cases = await run_sync(_read_all, reports)
        except BadReport:
            return None
        if failure.step.names and reports and not cases.count:
            return NOTHING_TO_RUN
        if not cases.failed:
            return None
        if failure.step.names:
            return Report(cases.failed, complete=True)
        if doubt := await reason_to_doubt(self._stage, failure, len(cases.failed)):
            return Report(cases.failed, doubt=doubt)
        return Report(cases.failed, complete=True)

    def _command(self, names: Sequence[str]) -> str:
        assert self._template
        return self._template.replace(TESTS, shlex.join(dict.fromkeys(map(without_number, names))))


def _read_all(reports: Mapping[str, bytes]) -> Cases:
    total = Cases()
    namesakes = Namesakes()
    for content in reports.values():
        cases = read_junit(content, namesakes)
        total.count += cases.count
        total.failed += cases.failed
    return total
