"""A stream's events are the same wherever the network splits it."""

import pytest

from ramet.supervisor.models.aws import FrameDecoder
from ramet.supervisor.models.json_text import decode
from ramet.supervisor.models.server_events import EventDecoder

STREAM = ": comment\n\nevent: a\ndata: 1\ndata:  2\u2028\nid: 7\n\ndata:3\n\n\nevent: b\n\ndata: unfinished\n"
EVENTS = [(b"a", "1\n 2\u2028".encode()), (b"", b"3"), (b"b", b"")]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_stream_may_be_split_anywhere(ending):
    stream = STREAM.replace("\n", ending).encode()
    for first in range(len(stream)):
        for second in range(first, len(stream)):
            decoder = EventDecoder()
            pieces = [stream[:first], stream[first:second], stream[second:]]
            assert [event for piece in pieces for event in decoder.feed(piece)] == EVENTS


def test_half_of_a_surrogate_pair_is_read():
    assert decode(rb'{"text": "\ud83d"}') == {"text": "\ud83d"}


def test_what_is_not_bedrocks_stream_is_a_fault_of_the_reply():
    with pytest.raises(ValueError, match="Bedrock's stream"):
        FrameDecoder().feed(b"<html>A proxy's own page</html>")
