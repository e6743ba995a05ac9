"""What the planner is told, and what it answers."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

Stack = tuple[int, ...]  # the numbers of attempts, in the order in which they are merged
Tests = frozenset[str]

FULL: Tests = frozenset()


class Run(NamedTuple):
    """The check on a stack. Unless `only` is `FULL`, it runs just those tests."""

    stack: Stack
    only: Tests = FULL


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """A run that has finished. Time is counted in the runs that have started."""

    run: Run
    started: int
    finished: int
    passed: bool
    failed: Tests = frozenset()  # empty unless these tests account for the failure
    can_rerun: bool = False  # they can be run alone

    @cached_property
    def members(self) -> frozenset[int]:
        return frozenset(self.run.stack)

    def shows_passing(self, tests: Tests) -> bool:
        """Return whether the run passed, and was the full check or the subset of these tests."""
        return self.passed and self.run.only in (FULL, tests)


class Work(NamedTuple):
    """An attempt that waits to land."""

    needs: frozenset[int] = frozenset()  # the attempts that it cannot be merged without, and all that those need
    risk: float = 0.0  # the chance that it is bad, if its own past says anything about that


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that is known about one line, whose tip passed the check."""

    landed: Stack
    tips: Set[Stack]  # every stack that the line has been at, `landed` included
    waiting: Mapping[int, Work]  # in the order of arrival, in which work comes after all that it needs
    results: Sequence[Result]  # in the order in which they came
    running: Mapping[Run, int]  # when each started
    slots: int
    retries: int
    flaky: Tests = frozenset()

    @cached_property
    def _landed(self) -> frozenset[int]:
        return frozenset(self.landed)

    @cached_property
    def relevant(self) -> list[Result]:
        """The results that say something about waiting work."""
        return [result for result in self.results if not result.members.isdisjoint(self.waiting.keys())]

    def unlanded(self, stack: Stack) -> Stack:
        """Return the members of `stack` that have not landed."""
        return tuple(number for number in stack if number not in self._landed)

    def is_intact(self, stack: Stack) -> bool:
        """Return whether each member of `stack` has landed or waits, so that none was refused or withdrawn."""
        return all(number in self.waiting for number in self.unlanded(stack))

    def is_on_the_tip(self, stack: Stack) -> bool:
        return stack[: len(self.landed)] == self.landed

    def is_alone(self, stack: Stack) -> bool:
        """Return whether `stack` is one attempt on a tip of the line."""
        return bool(stack) and stack[:-1] in self.tips

    def stack_of(self, numbers: Iterable[int]) -> Stack:
        """Return the line with this work on top, and all that it needs."""
        wanted = set(numbers)
        for number in list(wanted):
            wanted |= self.waiting[number].needs
        return (*self.landed, *(number for number in self.waiting if number in wanted))


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The queue's next step. If it is to land, to blame or to pause, it does only that, and then asks again."""

    land: Result | None = None
    blame: Mapping[int, Result] = field(default_factory=dict)  # each attempt with a failure of its own
    tip_fails: Result | None = None
    cancel: Sequence[Run] = ()
    start: Sequence[Run] = ()
    suspects: frozenset[int] = frozenset()  # the work that may be the reason for a failure
