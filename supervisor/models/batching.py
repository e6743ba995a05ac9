"""Reading a streamed reply in batches, so that its cost does not grow with the number of its chunks.

A provider sends a reply word by word. To wake up for a word, and to pass it through the HTTP library, costs many times
more than to decode it. So once a reply has shown that it trickles, the words are left to gather in the socket for a
moment, and the HTTP chunks that are then read together become one.
"""

import re
import ssl
from typing import Any

import httpcore2
import trio

from ramet.supervisor.models.tls import start_tls

_READS_WITHOUT_PAUSE = 3
# A pause is as long as the reply has trickled so far, within these bounds. It may delay the end of the reply.
_SHORTEST_PAUSE = 0.02
_LONGEST_PAUSE = 0.1
_PAUSES_IN_A_TIMEOUT = 20
_LARGE_READ = 32 << 10  # after which more is likely to be waiting
_CHUNKED_HEAD = re.compile(rb"HTTP/1\.1 200 (?:.*\r\n)+?(?i:transfer-encoding: chunked)\r\n")
_CHUNK_START = re.compile(rb"0{0,8}([1-9a-fA-F][0-9a-fA-F]{0,7})\r\n")
_UNFINISHED_CHUNK_START = re.compile(rb"[0-9a-fA-F]{0,16}\r?")


class BatchingBackend(httpcore2.AsyncNetworkBackend):
    """Makes the connections of the HTTP library's pool."""

    async def connect_tcp(self, *address: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        return BatchingStream(await httpcore2.TrioBackend().connect_tcp(*address, **options))


class BatchingStream(httpcore2.AsyncNetworkStream):
    """A connection on which requests and replies take turns."""

    def __init__(self, carrier: httpcore2.AsyncNetworkStream) -> None:
        self._carrier = carrier
        self._expect_reply()

    def _expect_reply(self) -> None:
        self._joiner = ChunkJoiner()
        self._small_reads = 0  # in a row
        self._trickles_since = 0.0

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._expect_reply()
        await self._carrier.write(buffer, timeout)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while True:
            await self._let_data_gather(timeout)
            data = await self._carrier.read(max_bytes, timeout)
            self._small_reads = self._small_reads + 1 if len(data) < _LARGE_READ else 0
            if not data:
                return b""
            if joined := self._joiner.join(data):
                return joined

    async def _let_data_gather(self, timeout: float | None) -> None:
        if self._small_reads < _READS_WITHOUT_PAUSE:
            self._trickles_since = trio.current_time()
            return
        pause = min(max(trio.current_time() - self._trickles_since, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        if timeout is not None:
            pause = min(pause, timeout / _PAUSES_IN_A_TIMEOUT)  # so that it is never taken for a stall
        await trio.sleep(pause)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.AsyncNetworkStream:
        return BatchingStream(await start_tls(self._carrier, ssl_context, server_hostname, timeout))

    async def aclose(self) -> None:
        await self._carrier.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self._carrier.get_extra_info(info)


class ChunkJoiner:
    """Rewrites one HTTP reply into the same reply with fewer chunks.

    It judges nothing. From the last chunk on, or from anything unusual, all goes to the HTTP library as it came.
    """

    def __init__(self) -> None:
        self._has_begun = False
        self._is_joining = False
        self._unfinished_start = b""  # of a chunk whose size has not arrived whole
        self._missing = 0  # the bytes of a chunk that has been passed on in part

    def join(self, data: bytes) -> bytes:
        """Return what stands for this next part of the reply, which may be nothing yet."""
        if self._has_begun:
            return self._join_chunks(data) if self._is_joining else data
        self._has_begun = True
        head, blank_line, body = data.partition(b"\r\n\r\n")
        self._is_joining = bool(blank_line and _CHUNKED_HEAD.match(head + blank_line))
        return head + blank_line + self.join(body)

    def _join_chunks(self, data: bytes) -> bytes:
        data = self._unfinished_start + data
        self._unfinished_start = b""
        rest_of_chunk = data[: self._missing]
        position = len(rest_of_chunk)
        self._missing -= position
        contents = []
        while start := _CHUNK_START.match(data, position):
            end = start.end() + int(start[1], 16)
            if not data.startswith(b"\r\n", end):
                self._missing = end + 2 - len(data)
                self._is_joining = self._missing > 0
                break
            contents.append(data[start.end() : end])
            position = end + 2
        rest = data[position:]
        if _UNFINISHED_CHUNK_START.fullmatch(rest):
            self._unfinished_start = rest
            rest = b""
        elif not start:
            self._is_joining = False
        return rest_of_chunk + _chunk_of(b"".join(contents)) + rest


def _chunk_of(content: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(content), content) if content else b""
