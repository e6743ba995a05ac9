"""The planner in memory, against checks whose truth is known. `SEED` moves the seeds on, and `ROUNDS` adds more."""

import os
import random

import pytest

from ramet.supervisor.merge.queueing.planner.facts import FULL
from support.queue_world import Simulation, World, together

FIRST = int(os.environ.get("SEED", "1"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("ROUNDS", "300")))


def random_world(seed):
    chance = random.Random(seed)
    numbers = range(1, chance.choice([1, 2, 3, 6, 12, 24]) + 1)
    spread = chance.choice([0, 1, 10])
    arrivals = dict(zip(numbers, sorted(chance.uniform(0, spread) for _ in numbers), strict=True))
    faults = {}
    for index in range(chance.choice([0, 1, 2, 5])):
        size = min(chance.choice([1, 1, 2, 3]), len(numbers))
        faults[f"test_{index}"] = set(chance.sample(numbers, size))
    needs = {}
    for number in numbers[1:]:
        if chance.random() < 0.15:
            need = chance.randrange(1, number)
            needs[number] = {need, *needs.get(need, ())}
    return World(
        arrivals,
        faults,
        needs,
        withdrawals={number: chance.uniform(0, 10) for number in numbers if chance.random() < 0.05},
        names_tests=chance.random() < 0.5,
        only_in_company=frozenset(test for test in faults if chance.random() < 0.2),
        never_alone=frozenset(test for test in faults if chance.random() < 0.1),
        flake_rate=chance.choice([0, 0, 0.1, 0.5]),
        waits_for_close_runs=chance.random() < 0.5,
        slots=chance.choice([1, 2, 3, 8]),
        retries=chance.choice([0, 1, 1, 2]),
    )


def assert_is_fair(done, seed):
    world = done.world
    for tip in done.tips:
        assert not world.broken_tests(tip), f"seed {seed}: a red tree has landed"
    for number, stack in done.blamed.items():
        assert stack[-1] == number
        assert stack[:-1] in done.tips
        assert world.broken_tests(stack), f"seed {seed}: {number} is good, and was blamed"


def test_no_red_tree_lands_no_good_task_is_blamed_and_every_task_ends():
    for seed in SEEDS:
        done = Simulation(random_world(seed), seed).run()
        assert_is_fair(done, seed)
        assert not done.paused, f"seed {seed}"
        assert sorted([*done.landed, *done.blamed, *done.dropped]) == sorted(done.world.arrivals), f"seed {seed}"


def test_a_broken_environment_pauses_the_queue_and_blames_nobody():
    pauses = 0
    for seed in SEEDS:
        world = random_world(seed)
        world.flake_rate = 0
        world.outage = random.Random(seed).uniform(0, 6)
        done = Simulation(world, seed).run()
        assert_is_fair(done, seed)
        assert done.paused or not done.waiting, f"seed {seed}"
        pauses += done.paused
    assert pauses > len(SEEDS) / 4


@pytest.mark.parametrize(("names_tests", "most"), [(False, 11), (True, 4)])
def test_an_outage_is_found_after_few_full_runs(names_tests, most):
    for tasks in (1, 10, 100):
        done = Simulation(together(tasks, 0, 1, outage=0, names_tests=names_tests), 1).run()
        assert done.paused
        assert done.full_runs <= most


@pytest.mark.parametrize(("slots", "most"), [(8, 6), (2, 15)])
def test_good_work_waits_for_few_runs_in_a_row(slots, most):
    for seed in range(20):
        done = Simulation(together(32, 4, seed, slots=slots), seed).run()
        assert len(done.landed) == 28
        assert done.rounds <= most


def test_named_failures_are_searched_without_full_runs():
    for seed in range(20):
        done = Simulation(together(24, 3, seed, names_tests=True), seed).run()
        assert len(done.blamed) == 3
        assert done.full_runs == 2


def test_a_pair_that_fails_only_together_is_found_without_full_runs_too():
    world = World(dict.fromkeys(range(1, 25), 0), {"test_pair": {3, 20}}, names_tests=True)
    done = Simulation(world, 1).run()
    assert list(done.blamed) == [20]
    assert done.full_runs == 2


def test_late_work_is_checked_on_top_of_the_stack_that_is_under_check():
    done = Simulation(World({1: 0, 2: 0.3}), 1).run()
    assert [run.stack for run in done.started] == [(1,), (1, 2)]
    assert done.last_landing < 1.5


def test_a_run_behind_a_failure_is_cancelled():
    done = Simulation(World({1: 0, 2: 0.5}, {"test": {1}}), 1).run()
    assert [run.stack for run in done.cancelled] == [(1, 2)]
    assert done.landed == (2,)


def test_a_test_that_passes_alone_is_not_taken_for_flaky():
    world = World({1: 0, 2: 0}, {"test": {2}}, names_tests=True, only_in_company=frozenset({"test"}))
    done = Simulation(world, 1).run()
    assert list(done.blamed) == [2]
    assert done.flaky == set()
    assert all(result.passed for result in done.results if result.run.only != FULL)
