"""Narrowing failed runs down to the work that may have caused them.

Work that has been part of a passing run is cleared. The rest of a failed run is split into groups, and each is run
alone on the tip. Two changes can pass apart and fail together, so all of a failed run may come to be cleared. Its
prefixes are then run, to find the first attempt at which it fails.

Clearing is only a guess, and a wrong guess costs runs. It never decides what lands or who is blamed.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ramet.supervisor.merge.queueing.planner.facts import FULL, Facts, Result, Run, Stack, Tests

# A run says most when it is as likely to pass as to fail.
_EVEN_CHANCE = 0.5
# The rate of failure is taken over this many of the latest attempts that landed.
_RECENT = 64
# It is reckoned as if this many more had passed, so that one early failure does not count for too much.
_ASSUMED_GOOD = 4


class Doubt(NamedTuple):
    """A failure that one of `candidates` must answer for."""

    unlanded: Stack  # all the waiting work in the run that failed
    candidates: Stack
    by_prefix: bool  # each of them has passed, so the failure needs some of the work before it too


class Search:
    """What some failures say about `members`. Its runs are those of the tests in `only`."""

    def __init__(self, facts: Facts, members: Stack, only: Tests, failures: Sequence[Result]) -> None:
        self._facts = facts
        self._only = only
        self._passes = [result for result in facts.relevant if result.shows_passing(only)]
        self._passed = {number for result in self._passes for number in result.members}
        self.doubts = self._smallest_doubts(failures, set(members))
        self.in_doubt = {number for doubt in self.doubts for number in doubt.candidates}
        free = [number for number in members if self.in_doubt.isdisjoint({number, *facts.waiting[number].needs})]
        self.free: Stack = tuple(free)  # what is in no doubt, and needs nothing that is
        self.cleared: Stack = tuple(number for number in free if number in self._passed)
        self.untried: Stack = tuple(number for number in free if number not in self._passed)
        self.open = [doubt for doubt in self.doubts if len(doubt.candidates) > 1]
        self._rate = self._failure_rate()
        self._to_try = self._worth_a_run(failures)

    def suspects(self) -> list[int]:
        """Return each attempt that a failure points to alone, and that can now be tried alone on the tip.

        One that fails only on top of other work waits until that has landed.
        """
        found = []
        for doubt in self.doubts:
            number = doubt.candidates[0]
            below = doubt.unlanded if doubt.by_prefix else self._facts.unlanded(self._facts.stack_of([number]))
            if len(doubt.candidates) == 1 and below == (number,):
                found.append(number)
        return found

    def have_passed_together(self, numbers: Collection[int]) -> bool:
        return any(result.members.issuperset(numbers) for result in self._passes)

    def probes(self, running: Collection[Run]) -> tuple[list[Run], list[Run]]:
        """Return the runs that split the open doubts, and those that are worth only a slot that would stay empty.

        If all other parts of a doubt pass, the last one must be bad, and need not be run.
        """
        needed = []
        spare = []
        share = max(self._facts.slots // (len(self.open) + bool(self._to_try) or 1), 1)
        for doubt in self.open:
            size = min(math.ceil(len(doubt.candidates) / (share + 1)), self._even_size())
            parts = list(_chunks(self._not_under_test(doubt, running), size))
            for part in parts:
                run = self._run_of_part(doubt, part)
                if set(doubt.candidates) <= set(run.stack):
                    continue
                if part is parts[-1]:
                    spare.append(run)
                else:
                    needed.append(run)
        return needed, spare

    def groups(self, running: Collection[Run]) -> Iterator[Stack]:
        """Yield the untried work that no run covers, in groups that have an even chance of passing, or better."""
        covered = {number for run in running if run.only == self._only for number in run.stack}
        group: list[int] = []
        for number in self._to_try:
            if number in covered:
                continue
            if group and not self.is_likely_to_pass([*group, number]):
                yield tuple(group)
                group = []
            group.append(number)
        if group:
            yield tuple(group)

    def is_likely_to_pass(self, numbers: Collection[int]) -> bool:
        if not self.in_doubt.isdisjoint(numbers):
            return False
        untried = (number for number in numbers if number not in self._passed)
        risks = (max(self._rate, self._facts.waiting[number].risk) for number in untried)
        return math.prod(1 - risk for risk in risks) >= _EVEN_CHANCE

    def _worth_a_run(self, failures: Sequence[Result]) -> Stack:
        """Return the untried work, without what is left of a failed run and is so likely good that it can wait.

        That joins the survivors once the search is over, which saves a run.
        """
        if not self.open or not self.is_likely_to_pass(self.untried):
            return self.untried
        failed = {number for failure in failures for number in failure.members}
        return tuple(number for number in self.untried if number not in failed)

    def _smallest_doubts(self, failures: Sequence[Result], members: set[int]) -> list[Doubt]:
        """Return doubts that share no candidate. A failure that a smaller one could explain says nothing more."""
        standing = [self._doubt(failure) for failure in failures if self._stands(failure)]
        doubts: list[Doubt] = []
        taken: set[int] = set()
        for doubt in sorted(standing, key=lambda doubt: (len(doubt.unlanded), len(doubt.candidates))):
            if taken.isdisjoint(doubt.unlanded) and members.issuperset(doubt.unlanded):
                doubts.append(doubt)
                taken.update(doubt.candidates)
        return doubts

    def _stands(self, failure: Result) -> bool:
        """Return whether the failure is about waiting work, and that work has not passed since."""
        if not self._facts.is_intact(failure.run.stack):
            return False
        for result in self._passes:
            is_as_recent = result.started > failure.started or result.run == failure.run
            if is_as_recent and result.members >= failure.members:
                return False
        return True

    def _doubt(self, failure: Result) -> Doubt:
        unlanded = self._facts.unlanded(failure.run.stack)
        if untried := tuple(number for number in unlanded if number not in self._passed):
            return Doubt(unlanded, untried, by_prefix=False)
        good = len(unlanded) - 1
        while good and not self.have_passed_together(failure.members.difference(unlanded[good:])):
            good -= 1
        return Doubt(unlanded, unlanded[good:], by_prefix=True)

    def _not_under_test(self, doubt: Doubt, running: Collection[Run]) -> Stack:
        stacks = [run.stack for run in running if run.only == self._only]
        covered = {number for stack in stacks if not set(doubt.candidates) <= set(stack) for number in stack}
        return tuple(number for number in doubt.candidates if number not in covered)

    def _run_of_part(self, doubt: Doubt, part: Stack) -> Run:
        if doubt.by_prefix:
            part = doubt.unlanded[: doubt.unlanded.index(part[-1]) + 1]
        return Run(self._facts.stack_of(part), self._only)

    def _failure_rate(self) -> float:
        """Estimate the share of bad work. Failures that subsets have found are cheap, and do not shrink full runs."""
        facts = self._facts
        bad = len(self.doubts)
        seen = len(self.cleared) + len(self.in_doubt) + _ASSUMED_GOOD
        if self._only == FULL:
            refused = {result.run.stack[-1] for result in facts.results if self._was_refused_lately(result)}
            bad += len(refused)
            seen += len(refused) + min(len(facts.landed), _RECENT)
        return bad / seen

    def _was_refused_lately(self, result: Result) -> bool:
        stack = result.run.stack
        if result.passed or result.can_rerun or len(stack) < len(self._facts.landed) - _RECENT:
            return False
        return self._facts.is_alone(stack) and not self._facts.is_intact(stack[-1:])

    def _even_size(self) -> int:
        """Return the size of a group that has an even chance of passing. There is a doubt, so the rate is not 0."""
        return max(round(math.log(_EVEN_CHANCE) / math.log(1 - self._rate)), 1)


def _chunks(numbers: Stack, size: int) -> Iterator[Stack]:
    for start in range(0, len(numbers), size):
        yield numbers[start : start + size]
