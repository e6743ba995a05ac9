import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramet.ipc import messages as m
from ramet.ipc.frames import MAX_FRAME, Decoder, ProtocolError, encode

replies = st.one_of(
    st.builds(m.Output, st.text()),
    st.builds(m.Saved, st.text(), st.dictionaries(st.text(), st.text()), st.none() | st.text()),
    st.just(m.Done()),
)


def frame(body):
    return len(body).to_bytes(4) + body


@given(st.lists(replies, max_size=5), st.integers(1, 50))
def test_messages_survive_any_split(sent, size):
    data = b"".join(map(encode, sent))
    decoder = Decoder(m.Reply)
    received = []
    for start in range(0, len(data), size):
        decoder.feed(data[start : start + size])
        received += iter(decoder.next, None)
    assert [(type(reply), reply) for reply in received] == [(type(reply), reply) for reply in sent]


@pytest.mark.parametrize(
    "data",
    [
        (MAX_FRAME + 1).to_bytes(4),
        frame(b"\xff"),
        frame(b"[" * 100_000),
        frame(b'["RunCommand", {"command": "x", "env": {}, "stream": true, "timeout": null}]'),
        frame(b'["Output", {}]'),
        frame(b'["Output", {"text": 1}]'),
        frame(b'["Output", {"text": "", "more": 1}]'),
        frame(b'[["Output"], {}]'),
        frame(b'["Saved", {"commit": "c", "extras": {"a": 1}, "refusal": null}]'),
    ],
    ids=range(9),
)
def test_anything_else_is_a_protocol_error(data):
    decoder = Decoder(m.Reply, json.loads)
    decoder.feed(data)
    with pytest.raises(ProtocolError):
        decoder.next()
