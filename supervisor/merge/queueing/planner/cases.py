"""Finding the culprits of a full run with only the tests that failed in it.

Such a search is a case. It can be trusted only if those tests pass alone on the tip. It is solved when each of its
members is a suspect or among the survivors, and the tests have passed on all survivors together. A full run then
judges those.

A solved case may have no suspect. Its tests are then flaky, or they fail only in the company of other tests. Another
full run tells which.
"""

from collections import defaultdict
from collections.abc import Collection

from ramet.supervisor.merge.queueing.planner.blame import failures_needed
from ramet.supervisor.merge.queueing.planner.facts import FULL, Facts, Result, Run, Stack
from ramet.supervisor.merge.queueing.planner.search import Search


class Case:
    """The search among `members` for the reason why the full run `failure` failed."""

    def __init__(self, facts: Facts, failure: Result, members: Stack) -> None:
        self.failure = failure
        self.members = members
        self.tests = failure.failed
        self._facts = facts
        self._results = [result for result in facts.results if result.run.only == self.tests]
        failures = [result for result in facts.relevant if result.run.only == self.tests and not result.passed]
        self.search = Search(facts, members, self.tests, failures)
        self.is_unusable = self._tests_fail_on_the_tip()
        self.is_solved = not self.is_unusable and not self.search.open and not self._closing_runs()

    @property
    def held(self) -> set[int]:
        """The members that are to stay out of full runs."""
        if self.is_unusable:
            return set()
        if self.is_solved:
            return set(self.members).difference(self.search.free)
        return set(self.members)

    @property
    def needs_full_runs(self) -> bool:
        """Whether only full runs can explain the failure."""
        if self.is_unusable:
            return True
        if not self.is_solved or self.search.doubts:
            return False
        same_work = set(self._facts.unlanded(self.failure.run.stack))
        failures = [result for result in self._facts.relevant if _is_full_failure_of(result, same_work)]
        same_tests = [result for result in failures if (result.failed & self.tests) - self._facts.flaky]
        return len(same_tests) > self._facts.retries or len(failures) >= failures_needed(self._facts, failures)

    def runs(self, running: Collection[Run]) -> list[Run]:
        """Return the runs that would bring the case on, the most useful first."""
        if self.is_unusable or self.is_solved:
            return []
        runs = []
        if not any(result.passed for result in self._results):
            runs.append(Run(self._facts.landed, self.tests))
        if not self.search.open:
            return runs + self._closing_runs()
        needed, spare = self.search.probes(running)
        groups = [Run(self._facts.stack_of(group), self.tests) for group in self.search.groups(running)]
        return runs + needed + groups + spare

    def _closing_runs(self) -> list[Run]:
        """Return what is left once no doubt is open: each suspect alone, and the survivors together."""
        tried = {result.run.stack[-1] for result in self._results if self._facts.is_alone(result.run.stack)}
        stacks = [(*self._facts.landed, number) for number in self.search.suspects() if number not in tried]
        if self.search.free and not self.search.have_passed_together(self.search.free):
            stacks.append(self._facts.stack_of(self.search.free))
        return [Run(stack, self.tests) for stack in stacks]

    def _tests_fail_on_the_tip(self) -> bool:
        failures: list[Result] = []
        for result in self._results:
            if result.passed:
                failures = []
            elif result.run.stack in self._facts.tips:
                failures.append(result)
        return bool(failures) and len(failures) >= failures_needed(self._facts, failures)


def cases_of(facts: Facts) -> list[Case]:
    """Return the cases. An attempt is in that of the latest full run which failed with it, and brings what it needs."""
    latest: dict[int, Result] = {}
    for result in facts.relevant:
        if result.run.only == FULL and result.can_rerun:
            latest.update(dict.fromkeys(facts.unlanded(result.run.stack), result))
    members: dict[Result, list[int]] = defaultdict(list)
    for number in facts.waiting:
        if number in latest:
            members[latest[number]].append(number)
    return [Case(facts, failure, facts.unlanded(facts.stack_of(numbers))) for failure, numbers in members.items()]


def _is_full_failure_of(result: Result, work: set[int]) -> bool:
    return result.run.only == FULL and not result.passed and not work.isdisjoint(result.members)
