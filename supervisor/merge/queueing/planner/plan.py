"""The next step of a queue: what lands, who is blamed, and which runs get the slots."""

from collections.abc import Iterator

from ramet.supervisor.merge.queueing.planner import blame
from ramet.supervisor.merge.queueing.planner.cases import cases_of
from ramet.supervisor.merge.queueing.planner.facts import FULL, Facts, Plan, Result, Run
from ramet.supervisor.merge.queueing.planner.search import Search

# This much cleared work gets a run to land on, however much is still in doubt.
_WORTH_LANDING = 24


def plan(facts: Facts) -> Plan:
    """Return the queue's next step."""
    return _Planner(facts).plan()


class _Planner:
    """Works out one plan."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._cases = cases_of(facts)
        held = {number for case in self._cases for number in case.held}
        members = tuple(number for number, work in facts.waiting.items() if held.isdisjoint({number, *work.needs}))
        failures = [result for result in facts.relevant if _is_opaque_failure(result)]
        failures += [case.failure for case in self._cases if case.needs_full_runs]
        self._search = Search(facts, members, FULL, failures)
        self._suspects = frozenset(held | self._search.in_doubt)
        self._trials = {number: blame.trial(facts, number, FULL) for number in self._search.suspects()}
        for case in self._cases:
            if not case.is_unusable:
                self._trials.update(
                    {number: blame.trial(facts, number, case.tests) for number in case.search.suspects()}
                )
        self._runs = [run for run in facts.running if self._still_matters(run)]  # those to keep, and those to start

    def plan(self) -> Plan:
        facts = self._facts
        if passed := self._what_can_land():
            return Plan(land=passed, suspects=self._suspects)
        tip_failures = blame.failures_of_the_tip(facts) if facts.waiting else []
        if tip_failures and blame.tip_is_broken(facts, tip_failures):
            return Plan(tip_fails=tip_failures[-1])
        proofs = {number: trial.proof for number, trial in self._trials.items() if trial.proof}
        if proofs and not tip_failures:
            return Plan(blame=proofs, suspects=self._suspects)

        wanted = iter([Run(facts.landed)]) if tip_failures else self._wanted_runs()
        while len(self._runs) < facts.slots and (run := next(wanted, None)):
            if run not in self._runs:
                self._runs.append(run)
        return Plan(
            cancel=[run for run in facts.running if run not in self._runs],
            start=[run for run in self._runs if run not in facts.running],
            suspects=self._suspects,
        )

    def _what_can_land(self) -> Result | None:
        """Return the passing run that takes the line furthest, unless a run that is about to take it further is on."""
        facts = self._facts
        passes = [result for result in facts.relevant if result.shows_passing(FULL)]
        passes = [result for result in passes if facts.is_on_the_tip(result.run.stack)]
        passes = [result for result in passes if facts.is_intact(result.run.stack)]
        if not passes:
            return None
        best = max(passes, key=lambda result: len(result.run.stack))
        size = len(best.run.stack)
        for run in self._runs_on_the_tip():
            # Moving the line elsewhere would make that run worthless.
            goes_further = len(run.stack) > size and run.stack[:size] != best.run.stack
            if goes_further and (best.members.issubset(run.stack) or run in self._landing_runs()):
                return None
        return best

    def _landing_runs(self) -> list[Run]:
        """Return the full runs on the tip that hold only cleared work."""
        cleared = set(self._search.cleared)
        return [run for run in self._runs_on_the_tip() if cleared.issuperset(self._facts.unlanded(run.stack))]

    def _runs_on_the_tip(self) -> list[Run]:
        """Return the full runs that could move the line."""
        facts = self._facts
        on_the_tip = (run for run in self._runs if run.only == FULL and facts.is_on_the_tip(run.stack))
        return [run for run in on_the_tip if run.stack != facts.landed]

    def _still_matters(self, run: Run) -> bool:
        facts = self._facts
        unlanded = facts.unlanded(run.stack)
        if not facts.is_intact(run.stack) or self._is_behind_a_failure(run):
            return False
        if run.only != FULL and not any(case.tests == run.only and case.held for case in self._cases):
            return False
        if not unlanded:
            return run.stack in facts.tips and bool(self._suspects or blame.failures_of_the_tip(facts))
        if run.only == FULL and not facts.is_on_the_tip(run.stack):
            # It can no longer land, but it may still clear some work or prove it bad.
            return not set(self._search.cleared).issuperset(unlanded)
        return True

    def _is_behind_a_failure(self, run: Run) -> bool:
        """Return whether a part of the run's stack has failed since the run started."""
        members = set(run.stack)
        for result in self._facts.relevant:
            failed_since = not result.passed and result.finished >= self._facts.running[run]
            if failed_since and result.run.only == run.only and result.members < members:
                return True
        return False

    def _wanted_runs(self) -> Iterator[Run]:
        """Yield runs, the most useful first. Each is chosen in the knowledge of those that have been taken before."""
        facts = self._facts
        search = self._search
        if self._must_check_the_tip():
            yield Run(facts.landed)
        # Subsets are short, and a full run had better wait for what they find.
        for case in self._cases:
            yield from case.runs(self._runs)
        if any(not case.is_solved and not case.is_unusable for case in self._cases):
            yield from self._confirming_runs()
            return

        undecided = len(search.untried) + sum(len(doubt.candidates) for doubt in search.open)
        if len(search.cleared) >= _WORTH_LANDING or not undecided:
            yield from self._landing_run(is_last=not undecided)
        needed, spare = search.probes(self._runs)
        yield from needed
        for group in search.groups(self._runs):
            yield self._run_of_group(group)
        yield from spare
        yield from self._confirming_runs()

    def _must_check_the_tip(self) -> bool:
        """Return whether there is a sign that the check can no longer pass at all."""
        facts = self._facts
        if not self._suspects and not self._cases:
            return False
        if any(run.only == FULL and run.stack in facts.tips for run in self._runs):
            return False
        last_pass = max((result.started for result in facts.results if result.shows_passing(FULL)), default=0)
        if any(case.is_unusable and case.failure.finished >= last_pass for case in self._cases):
            return True
        return blame.everything_fails(facts)

    def _landing_run(self, *, is_last: bool) -> Iterator[Run]:
        """Yield the run of all cleared work, unless a run that covers it is under way or has passed."""
        cleared = self._search.cleared
        if not cleared or any(set(run.stack).issuperset(cleared) for run in self._runs_on_the_tip()):
            return
        if is_last or not self._landing_runs():
            yield Run(self._facts.stack_of(cleared))

    def _run_of_group(self, group: tuple[int, ...]) -> Run:
        """Return the run for untried work. If that is likely to pass, it goes on top of what is likely to land."""
        facts = self._facts
        search = self._search
        below = [facts.unlanded(run.stack) for run in self._runs_on_the_tip()]
        if not search.open:
            below.append(search.cleared)
        for work in sorted(below, key=len, reverse=True):
            if set(search.free).issuperset(work) and search.is_likely_to_pass([*work, *group]):
                return Run(facts.stack_of([*work, *group]))
        return Run(facts.stack_of(group))

    def _confirming_runs(self) -> Iterator[Run]:
        """Yield the runs that prove suspects bad or let them go. Good work does not wait for these."""
        facts = self._facts
        trials = list(self._trials.values())
        for trial in trials:
            if trial.needs_control_after is None:
                yield trial.run
        for trial in trials:
            after = trial.needs_control_after
            if after is None or (trial.run.only == FULL and self._other_run_may_be_the_control(after)):
                continue
            if not blame.control_is_under_way(facts, self._runs, trial.run.only, after):
                yield Run(facts.landed, trial.run.only)
            if facts.retries and blame.control_is_under_way(facts, self._runs, trial.run.only, after):
                yield trial.run

    def _other_run_may_be_the_control(self, after: int) -> bool:
        free = set(self._search.free)
        for run in self._runs_on_the_tip():
            if self._facts.running.get(run, after + 1) > after and free.issuperset(self._facts.unlanded(run.stack)):
                return True
        return False


def _is_opaque_failure(result: Result) -> bool:
    return result.run.only == FULL and not result.passed and not result.can_rerun
