import json

from ramet.supervisor.taskfiles.answers import mismatch
from ramet.worker.clip import clipped


def test_an_answer_that_was_cut_is_told_so():
    answer = json.dumps(list(range(10_000)))
    assert mismatch(answer, {}) is None
    assert "over 32,000 bytes" in mismatch(clipped(answer), {})


def test_a_short_answer_is_not_said_to_be_cut_whatever_its_words():
    assert mismatch("[1, 2, the rest omitted ...]", {}).startswith("it is not JSON")
