"""The search for the first bad merge, against oracles that are generated from a seed."""

import math
import random

import pytest

from ramet.supervisor.merge.bisect import passing_prefix

SEEDS = range(10)


async def search(verdicts):
    """Search a stack whose first `n` merges get `verdicts[n]`. Return the answer and the lengths that were checked."""
    checked = []

    async def passes(length):
        checked.append(length)
        return verdicts[length]

    return await passing_prefix(len(verdicts) - 1, passes), checked


def any_verdicts(rng):
    """Return verdicts in which a later merge may mend what an earlier one broke."""
    pass_rate = rng.random()
    between = [rng.random() < pass_rate for _ in range(rng.randrange(256))]
    return [True, *between, False]


async def test_a_single_culprit_is_found_wherever_it_is():
    for length in range(1, 34):
        for culprit in range(length):
            found, _ = await search([merges <= culprit for merges in range(length + 1)])
            assert found == culprit


@pytest.mark.parametrize("seed", SEEDS)
async def test_only_a_merge_that_was_seen_to_turn_the_stack_red_is_blamed(seed):
    rng = random.Random(seed)
    for _ in range(100):
        verdicts = any_verdicts(rng)
        found, checked = await search(verdicts)
        assert verdicts[found]
        assert not verdicts[found + 1]
        # The line moves to this prefix, so it must have been checked, unless it is the tip itself.
        assert found in [0, *checked]
        assert found + 1 in [*checked, len(verdicts) - 1]


@pytest.mark.parametrize("seed", SEEDS)
async def test_few_checks_are_run_and_none_whose_verdict_is_known(seed):
    rng = random.Random(seed)
    for _ in range(100):
        verdicts = any_verdicts(rng)
        length = len(verdicts) - 1
        _, checked = await search(verdicts)
        assert len(checked) <= math.ceil(math.log2(length))
        assert len(set(checked)) == len(checked)
        assert all(0 < merges < length for merges in checked)
