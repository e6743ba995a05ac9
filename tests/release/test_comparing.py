"""The comparison lets additions pass, and nothing else."""

import pytest

from release.comparing import ANYTHING, losses


def test_an_object_may_gain_keys_at_any_depth():
    assert losses({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}) == []


def test_a_field_that_may_hold_anything_must_still_be_there():
    assert losses({"a": ANYTHING}, {"a": None}) == []
    assert losses({"a": ANYTHING}, {}) == ["/a is gone"]


@pytest.mark.parametrize(
    ("released", "current"), [(1, 2), (1, True), (None, 0), ([1], [1, 2]), ([1, 2], [2, 1]), ({"b": 1}, None)]
)
def test_a_changed_value_is_a_loss(released, current):
    assert losses({"a": released}, {"a": current})[0].startswith("/a")
