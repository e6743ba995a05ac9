"""Reading lines and counted bytes from a Trio stream."""

from typing import Any, cast

import trio


class StreamReader:
    """A buffered reader. It stops gathering a line once it holds `limit` bytes of it."""

    def __init__(self, stream: trio.abc.ReceiveStream, limit: int = 1 << 16) -> None:
        # AnyIO is imported late, so that a session to which nobody connects does not wait for it.
        from anyio.streams.buffered import BufferedByteReceiveStream

        self._buffered = BufferedByteReceiveStream(cast(Any, _AnyioReceiver(stream)))
        self._limit = limit

    @property
    def unread(self) -> bytes:
        """The bytes that were taken from the stream and that no line has returned yet."""
        return self._buffered.buffer

    async def read_line(self) -> bytes:
        """Return the next line with its newline, as a file's `readline` does.

        The newline is missing if the line is too long or the stream ends within it. After the end, the line is empty.
        """
        from anyio import DelimiterNotFound, IncompleteRead

        try:
            return await self._buffered.receive_until(b"\n", self._limit) + b"\n"
        except (DelimiterNotFound, IncompleteRead):
            return await self._buffered.receive_exactly(len(self.unread))

    async def read_exactly(self, count: int) -> bytes | None:
        """Return the next `count` bytes, or None if the stream ends first."""
        from anyio import IncompleteRead

        try:
            return await self._buffered.receive_exactly(count)
        except IncompleteRead:
            return None


class _AnyioReceiver:
    """A Trio stream with the one method through which AnyIO's buffer reads."""

    def __init__(self, stream: trio.abc.ReceiveStream) -> None:
        self._stream = stream

    async def receive(self) -> bytes:
        from anyio import EndOfStream

        data = await self._stream.receive_some()
        if not data:
            raise EndOfStream
        return bytes(data)
