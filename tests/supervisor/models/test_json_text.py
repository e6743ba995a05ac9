"""A request has the very bytes whose hash an earlier release would have logged."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from ramet.supervisor.models.json_text import serialise

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda parts: st.lists(parts) | st.dictionaries(st.text(), parts), max_leaves=8)


@given(VALUES)
@example("".join(map(chr, range(0x2100))))
@example("half of a pair: \ud83d")
@example(1e-5)
@example(1e16)
@example([0.5, -0.0, 10**30])
def test_the_bytes_are_those_of_the_standard_library(value):
    body = {"value": value}
    assert serialise(body) == json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
