"""Checking the attempts of a race before the user is asked to pick one."""

from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.landing import Gate
from ramet.supervisor.text import tail


class RaceGate:
    """Holds what the gate `review` holds, and first logs the check's verdict on it if it is an attempt of a race.

    An attempt that fails is offered all the same, since the user may prefer it and have it repaired.
    """

    def __init__(self, journal: Journal, baselines: Baselines, review: Gate) -> None:
        self._journal = journal
        self._baselines = baselines
        self._review = review

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        hold = await self._review(attempt)
        if hold and len(attempt.task.lanes) > 1:
            await self._check(attempt)
        return hold

    async def _check(self, attempt: Attempt) -> None:
        state = self._journal.state
        command = state.settings.check
        if not command or state.verdict_on(attempt):
            return
        # The tests that fail on its base say nothing about which attempt is better, so they are left out.
        comparison = await self._baselines.compare(command, attempt.tip, attempt.base, "task")
        result = comparison.result
        output = "" if result.passed else tail(result.output)
        await self._journal.record(
            e.WorkChecked(attempt=attempt.number, command=command, passed=result.passed, output=output)
        )
