"""Asking the planner what to do with a line's stack, and doing it."""

from collections.abc import Sequence

import trio

from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.merge.checks import CheckResult, Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.criteria import Criteria
from ramet.supervisor.merge.queueing.lander import Lander
from ramet.supervisor.merge.queueing.planner.facts import Facts, Plan, Result, Work
from ramet.supervisor.merge.queueing.planner.plan import plan
from ramet.supervisor.merge.queueing.runs import Runs
from ramet.supervisor.merge.queueing.stacks import Unmergeable
from ramet.supervisor.merge.queueing.tip import Tip
from ramet.supervisor.merge.queueing.waiting import Entry, Waiting
from ramet.supervisor.merge.refusal import for_failed_check
from ramet.supervisor.merge.restacking import unlanded_below

# The chance that a repair fails the check again, if the check did not say which tests had failed.
_RISK_OF_A_REPAIR = 0.25
_RISK_OF_THE_SAME_COMMAND = 0.9


class Judge:
    """Starts and cancels runs, lands what has passed, and refuses what is proved bad."""

    def __init__(
        self,
        line: int,
        *,
        journal: Journal,
        checks: Checks,
        baselines: Baselines,
        lines: Lines,
        waiting: Waiting,
        tip: Tip,
        lander: Lander,
    ) -> None:
        self._number = line
        self._journal = journal
        self._state = journal.state
        self._checks = checks
        self._baselines = baselines
        self._lines = lines
        self._waiting = waiting
        self._tip = tip
        self._lander = lander
        self._runs: Runs | None = None

    async def judge(self, nursery: trio.Nursery) -> None:
        """Take the planner's steps until nothing waits. The runs are started in `nursery`."""
        try:
            while not self._waiting.is_empty:
                await self._take_step_or_wait(nursery)
        finally:
            if self._runs:
                self._runs.cancel_all()
            self._runs = None
        await self._tip.drop_mended_failures()

    def is_under_check(self, entry: Entry) -> bool:
        if not entry.was_run or not self._runs:
            return False
        return self._tip.fails_unexplained or any(entry.attempt.number in run.stack for run in self._runs.running)

    async def _take_step_or_wait(self, nursery: trio.Nursery) -> None:
        seen = self._all_that_counts()
        has_more = await self._take_step(nursery)
        await self._journal.until(lambda: has_more or self._all_that_counts() != seen)

    def _all_that_counts(self) -> tuple[object, ...]:
        """Return a value that changes whenever the next step may have changed."""
        waiting = self._waiting
        ripe = sum(entry.is_ripe for entry in waiting.stacked.values())
        ended = self._runs.changes if self._runs else 0
        criteria = Criteria.of(self._state, self._number)
        return (
            waiting.is_empty,
            waiting.changes,
            ripe,
            ended,
            len(self._tip.line.moves),
            self._state.forgiven,
            criteria,
        )

    async def _take_step(self, nursery: trio.Nursery) -> bool:
        """Take the next step. Return False if the one after it must wait for a change."""
        if self._tip.has_nothing_to_check:
            return False  # the other loop lands it
        if self._runs:
            await self._runs.wait_for_close_runs()
        runs = self._current_runs()
        ripe = [entry for entry in self._waiting.stacked.values() if entry.is_ripe]
        if self._tip.fails_unexplained:
            return await self._lander.land_unjudged(runs.stacks, ripe)
        if self._tip.line.green is None and not all(result.passed for result in runs.results):
            runs.cancel_all()
            await self._tip.assess()
            return True

        step = plan(self._facts(runs, ripe))
        self._waiting.suspect(step.suspects)
        if step.land:
            return await self._lander.land_checked(runs, step.land)
        if step.tip_fails:
            runs.cancel_all()
            outage = self._baselines.outage(self._number, self._check_result(runs, step.tip_fails))
            self._waiting.hand_over(self._waiting.entries, outage)
            return True
        for number, proof in step.blame.items():
            refusal = for_failed_check(
                "the check fails with its work merged in", self._check_result(runs, proof), Again.MERGE
            )
            self._waiting.deal_with(Unmergeable(number, refusal))
        self._start_and_cancel(nursery, runs, step)
        return bool(step.blame)

    def _facts(self, runs: Runs, ripe: Sequence[Entry]) -> Facts:
        return Facts(
            landed=runs.stacks.landed,
            tips=runs.stacks.tips.keys(),
            waiting={entry.attempt.number: _work_of(entry.attempt) for entry in ripe},
            results=runs.results,
            running=runs.running,
            slots=runs.slots,
            retries=self._state.settings.check_retries,
            flaky=frozenset(self._state.flaky),
        )

    def _start_and_cancel(self, nursery: trio.Nursery, runs: Runs, step: Plan) -> None:
        for run in step.cancel:
            runs.cancel(run)
        for run in step.start:
            runs.start(nursery, run)
        if step.start or self._waiting.suspects:
            for entry in self._waiting.stacked.values():
                entry.was_run = entry.is_ripe

    def _check_result(self, runs: Runs, result: Result) -> CheckResult:
        check = runs.check_of(result)
        assert check
        assert check.finished
        return CheckResult.of(check.finished)

    def _current_runs(self) -> Runs:
        """Return the runs on the current stacks, under the current criteria. Any others are cancelled."""
        stacks = self._lander.current_stacks()
        criteria = Criteria.of(self._state, self._number)
        if self._runs and self._runs.stacks is stacks and self._runs.criteria == criteria:
            return self._runs
        if self._runs:
            self._runs.cancel_all()
        self._runs = Runs(
            self._number,
            journal=self._journal,
            checks=self._checks,
            lines=self._lines,
            waiting=self._waiting,
            stacks=stacks,
            criteria=criteria,
        )
        return self._runs


def _work_of(attempt: Attempt) -> Work:
    needs = frozenset(below.number for below in unlanded_below(attempt))
    earlier = attempt.previous
    if not earlier or earlier.state is not State.REJECTED or earlier.again is not Again.MERGE or earlier.failed_tests:
        return Work(needs)
    return Work(needs, _RISK_OF_THE_SAME_COMMAND if attempt.task.spec.command else _RISK_OF_A_REPAIR)
