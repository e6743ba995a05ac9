"""When a suspect is guilty, and when nothing can be told."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ramet.supervisor.merge.queueing.planner.facts import FULL, Facts, Result, Run, Tests

# Where a run names its failed tests, one of them may be flaky, so they must fail this many more times.
_MORE_FOR_NAMED_TESTS = 2
# These come on top if each of the tests has been seen to pass on a tree on which it failed.
_MORE_FOR_FLAKY_TESTS = 6
# After this many stacks have failed in a row, and more than there are slots, the tip is checked again.
_FAILURES_IN_A_ROW = 6


class Trial(NamedTuple):
    """Where the case against one suspect stands. Either it is proved, or it needs `run`."""

    run: Run
    proof: Result | None = None
    needs_control_after: int | None = None  # `run` counts only once a control has started after this time


def trial(facts: Facts, number: int, only: Tests) -> Trial:
    """Return what is proved against a suspect by the runs of these tests, with it alone on a tip."""
    alone = [result for result in facts.relevant if result.run.stack[-1] == number and facts.is_alone(result.run.stack)]
    passed = {result.run.stack for result in alone if result.shows_passing(only)}
    failures = [result for result in alone if result.run.only == only and result.run.stack not in passed]
    # One failure on an older tip may be from before the work that it needs landed. A series stays on its stack.
    run = Run((*facts.landed, number), only)
    if len(failures) > min(facts.retries, 1):
        run = failures[-1].run
    series = [result for result in failures if result.run == run]
    needed = failures_needed(facts, series)
    if not series or len(series) < needed - 1:
        return Trial(run)

    first = series[0]
    # A full run is no control for a subset, since its tests may be unable to pass alone.
    passes = (result for result in facts.results if result.passed and result.run.only == only)
    controls = [result for result in passes if result.started > first.finished]
    if not controls:
        return Trial(run, needs_control_after=first.finished)
    failed_since = series[-1].started > min(control.started for control in controls)
    if len(series) >= needed and (failed_since or needed == 1):
        return Trial(run, proof=series[-1])
    return Trial(run)


def failures_needed(facts: Facts, failures: Sequence[Result]) -> int:
    """Return how often a run must fail for that to stand, given how it has failed so far."""
    needed = 1 + facts.retries
    if not facts.retries or not failures or not all(failure.failed for failure in failures):
        return needed
    if looks_flaky(facts, failures):
        return needed + _MORE_FOR_NAMED_TESTS + _MORE_FOR_FLAKY_TESTS
    return needed + _MORE_FOR_NAMED_TESTS


def looks_flaky(facts: Facts, failures: Sequence[Result]) -> bool:
    """Return whether each failure names its tests, and none that fails in all of them is free of known flakes."""
    if not all(failure.failed for failure in failures):
        return False
    always = frozenset.intersection(*(failure.failed for failure in failures))
    return always <= facts.flaky


def failures_of_the_tip(facts: Facts) -> list[Result]:
    """Return the full runs that have failed on a tip since a full run last passed."""
    return [result for result in _since_the_last_pass(facts) if result.run.stack in facts.tips]


def tip_is_broken(facts: Facts, failures: Sequence[Result]) -> bool:
    """Return whether these failures of the tip stand. A pause harms nobody, so it takes less proof than blame does."""
    series = [failure for failure in failures if failure.run.stack == facts.landed]
    if series and looks_flaky(facts, series):
        return len(series) >= failures_needed(facts, series)
    return len(series) > facts.retries


def everything_fails(facts: Facts) -> bool:
    """Return whether so many runs have failed in a row that the fault may lie outside the work."""
    stacks = {result.run.stack for result in _since_the_last_pass(facts)}
    return len(stacks) >= max(_FAILURES_IN_A_ROW, facts.slots + 1)


def control_is_under_way(facts: Facts, running: Collection[Run], only: Tests, after: int) -> bool:
    """Return whether these tests are running on a tip, and were started after this time."""
    on_a_tip = (run for run in running if run.stack in facts.tips and run.only == only)
    return any(facts.running.get(run, after + 1) > after for run in on_a_tip)


def _since_the_last_pass(facts: Facts) -> list[Result]:
    failures: list[Result] = []
    for result in reversed(facts.results):
        if result.run.only != FULL:
            continue
        if result.passed:
            break
        failures.append(result)
    return failures[::-1]
