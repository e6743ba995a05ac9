"""Taking one round's lines out of a file in which others have worked since."""

import random

import pytest

from ramet.supervisor.merge.rounds import undo_lines


def edited(rng, lines, author):
    result = [line for line in lines if rng.random() < 0.8]
    for number in range(rng.randrange(4)):
        result.insert(rng.randint(0, len(result)), f"{author} {number}\n".encode())
    return result


@pytest.mark.parametrize("seed", range(30))
def test_only_the_rounds_own_changes_are_undone(seed):
    rng = random.Random(seed)
    before = [f"old {number}\n".encode() for number in range(rng.randrange(8))]
    after = edited(rng, before, "own")
    now = edited(rng, after, "other")
    undone = undo_lines(before, after, now)
    assert [line for line in undone if line in now] == [line for line in now if not line.startswith(b"own")]
    assert [line for line in undone if line not in now] == [line for line in before if line not in after]
    assert undo_lines(before, after, after) == before
