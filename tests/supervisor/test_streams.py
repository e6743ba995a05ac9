import random
import subprocess
import sys

import pytest
import trio.testing

from ramet.supervisor.streams import StreamReader


def stream_of(*pieces):
    """Return a stream that gives one piece for each read, and then ends."""
    waiting = list(pieces)

    async def deliver():
        if waiting:
            stream.put_data(waiting.pop(0))
        else:
            stream.put_eof()

    stream = trio.testing.MemoryReceiveStream(deliver)
    return stream


@pytest.mark.parametrize("seed", range(10))
async def test_lines_are_the_same_however_the_bytes_arrive(seed):
    data = b"one\n\nthree \xff\nunfinished"
    cuts = sorted(random.Random(seed).sample(range(1, len(data)), 5))
    pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]
    reader = StreamReader(stream_of(*pieces), 100)
    lines = [await reader.read_line() for _ in range(5)]
    assert lines == [b"one\n", b"\n", b"three \xff\n", b"unfinished", b""]


async def test_reading_stops_at_the_limit():
    reader = StreamReader(stream_of(b"12345", b"67890", b"never read\n"), 8)
    assert await reader.read_line() == b"1234567890"


def test_importing_the_module_does_not_import_anyio():
    program = "import sys, ramet.supervisor.streams; print('anyio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
