"""Taking a changelog entry away from the entries beside which it was written."""

import random

import pytest

from ramet.supervisor.merge.insertions import without_lines_that_are_gone


def text(lines):
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.mark.parametrize("seed", range(20))
def test_only_the_lines_that_the_other_side_lacks_are_taken_out(seed):
    rng = random.Random(seed)
    work = [f"- entry {number}" for number in range(12)]
    own = set(rng.sample(work, 3))
    base = [line for line in work if line not in own]
    gone = set(rng.sample(base, 4))
    kept = [line for line in base if line not in gone]
    other = kept.copy()
    other.insert(rng.randrange(len(kept) + 1), "- newer")
    trimmed = without_lines_that_are_gone(text(base), text(work), text(other))
    assert trimmed == (text(kept), text(line for line in work if line not in gone))


def test_work_that_changes_a_line_is_left_to_conflict():
    assert without_lines_that_are_gone(text(["a", "b"]), text(["a, reworded", "b"]), text(["b"])) is None
