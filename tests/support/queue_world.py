"""A merge queue in memory: the planner against a check whose truth is known."""

import random
from collections import Counter
from dataclasses import dataclass, field

from ramet.supervisor.merge.queueing.planner.facts import FULL, Facts, Result, Work
from ramet.supervisor.merge.queueing.planner.plan import plan

SUBSET_LENGTH = 0.05
_CLOSE = 0.1


@dataclass
class World:
    """The work, and what the check makes of it. Time is counted in lengths of a full run."""

    arrivals: dict  # when each attempt joins the queue
    faults: dict = field(default_factory=dict)  # by test: the attempts that break it if all are there
    needs: dict = field(default_factory=dict)
    withdrawals: dict = field(default_factory=dict)
    names_tests: bool = False
    only_in_company: frozenset = frozenset()  # these broken tests pass when they are run alone
    never_alone: frozenset = frozenset()  # these fail whenever they are run alone
    flake_rate: float = 0.0  # one run fails by chance at most `retries` times
    outage: float | None = None  # from this time on, every run fails
    waits_for_close_runs: bool = True  # as the queue does, for those that are about to finish
    slots: int = 2
    retries: int = 1

    def broken_tests(self, stack):
        return frozenset(test for test, culprits in self.faults.items() if culprits <= set(stack))


class Simulation:
    def __init__(self, world, seed):
        self.world = world
        self.chance = random.Random(seed)
        self.now = 0.0
        self.landed = ()
        self.tips = {()}
        self.waiting = {}
        self.results = []
        self.running = {}
        self.ends = {}
        self.started = []
        self.cancelled = []
        self.flakes = Counter()
        self.flaky = set()
        self.blamed = {}  # with the stack that proved it
        self.dropped = set()  # withdrawn, or built on work that did not land
        self.paused = False
        self.last_landing = 0.0
        self.rounds = 0  # the longest chain of full runs before the last landing
        self._depths = {}
        self._depth = 0
        self._arrivals = sorted(world.arrivals, key=world.arrivals.get)
        self._withdrawals = dict(world.withdrawals)

    @property
    def full_runs(self):
        return sum(run.only == FULL for run in self.started)

    def run(self):
        while not self.paused:
            self._admit()
            while self._take_step():
                assert len(self.started) < 200 + 60 * len(self.world.arrivals), "the planner does not end"
            times = [*self.ends.values(), *self._withdrawals.values()]
            times += [self.world.arrivals[number] for number in self._arrivals[:1]]
            if not times:
                break
            self.now = min(times)
            if self.world.waits_for_close_runs:
                self.now = max([self.now, *(end for end in self.ends.values() if end <= self.now + _CLOSE)])
            for run in [run for run, end in self.ends.items() if end <= self.now]:
                self._finish(run)
        return self

    def _admit(self):
        while self._arrivals and self.world.arrivals[self._arrivals[0]] <= self.now:
            number = self._arrivals.pop(0)
            needs = frozenset(self.world.needs.get(number, ()))
            if needs <= {*self.landed, *self.waiting}:
                self.waiting[number] = Work(needs)
            else:
                self.dropped.add(number)
        for number in [number for number, time in self._withdrawals.items() if time <= self.now]:
            del self._withdrawals[number]
            if number in self.waiting:
                self.dropped.add(number)
                self._remove(number)

    def _remove(self, number):
        del self.waiting[number]
        for other in [other for other, work in self.waiting.items() if number in work.needs]:
            self.dropped.add(other)
            del self.waiting[other]

    def _take_step(self):
        if self.paused:
            return False
        step = plan(
            Facts(
                landed=self.landed,
                tips=self.tips,
                waiting=self.waiting,
                results=self.results,
                running=self.running,
                slots=self.world.slots,
                retries=self.world.retries,
                flaky=frozenset(self.flaky),
            )
        )
        if step.land:
            self._land(step.land)
        for number, proof in step.blame.items():
            self.blamed[number] = proof.run.stack
            self._remove(number)
        self.paused = step.tip_fails is not None
        for run in step.cancel:
            self.cancelled.append(run)
            del self.running[run], self.ends[run]
        for run in step.start:
            self._start(run)
        assert len(self.running) <= self.world.slots
        return bool(step.land or step.blame or step.cancel or step.start)

    def _land(self, result):
        stack = result.run.stack
        assert result.passed
        assert result.run.only == FULL
        assert stack[: len(self.landed)] == self.landed
        for number in stack[len(self.landed) :]:
            assert self.waiting.pop(number).needs <= set(stack)
        self.landed = stack
        self.tips.add(stack)
        self.last_landing = self.now
        self.rounds = self._depth

    def _start(self, run):
        assert run not in self.running
        self.started.append(run)
        self.running[run] = len(self.started)
        self._depths[run] = self._depth + (run.only == FULL)
        length = 1 if run.only == FULL else SUBSET_LENGTH
        self.ends[run] = self.now + length * self.chance.uniform(1, 1.05)

    def _finish(self, run):
        failed = self._failed_tests(run)
        names_tests = self.world.names_tests and bool(failed)
        result = Result(
            run=run,
            started=self.running.pop(run),
            finished=len(self.started),
            passed=not failed,
            failed=failed if names_tests else frozenset(),
            can_rerun=names_tests,
        )
        del self.ends[run]
        self._depth = max(self._depth, self._depths[run])
        self.results.append(result)
        same = [other for other in self.results if other.run == run]
        if any(other.passed for other in same):
            self.flaky.update(*(other.failed for other in same))

    def _failed_tests(self, run):
        world = self.world
        failed = world.broken_tests(run.stack)
        if world.outage is not None and self.now >= world.outage:
            return run.only or failed | {"database"}
        if self.flakes[run] < world.retries and self.chance.random() < world.flake_rate:
            self.flakes[run] += 1
            failed |= {"flaky"}
        if run.only == FULL:
            return failed
        return ((failed - world.only_in_company) | world.never_alone) & run.only


def together(tasks, bad, seed, **rest):
    """Return a world in which all tasks finish at once, and each of `bad` of them breaks a test of its own."""
    numbers = range(1, tasks + 1)
    faults = {f"test_{number}": {number} for number in random.Random(seed).sample(numbers, bad)}
    return World(dict.fromkeys(numbers, 0), faults, **rest)
