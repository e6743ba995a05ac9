import json

import pytest

from ramet.supervisor.taskfiles import answers
from ramet.supervisor.taskfiles.answers import mismatch
from ramet.worker.clip import clipped


def test_an_answer_that_was_cut_is_told_so():
    answer = json.dumps(list(range(10_000)))
    assert mismatch(answer, {}) is None
    assert "over 32,000 bytes" in mismatch(clipped(answer), {})


def test_a_short_answer_is_not_said_to_be_cut_whatever_its_words():
    assert mismatch("[1, 2, the rest omitted ...]", {}).startswith("it is not JSON")


@pytest.mark.slow
def test_a_pattern_that_backtracks_without_end_is_given_up(monkeypatch):
    monkeypatch.setattr(answers, "_MAX_CPU_SECONDS", 0.5)
    schema = {"type": "string", "pattern": "^(a+)+$"}
    assert mismatch('"aaa"', schema) is None
    assert "does not match" in mismatch('"b"', schema)
    assert "more than 0.5 s" in mismatch(json.dumps("a" * 60 + "b"), schema)
