"""One HTTP request from an agent, and the reply to it, on a connection of their own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import h11
import trio

Headers = Sequence[tuple[bytes, bytes]]

_MAX_BODY = 64 << 20


class Refused(Exception):
    """A request that Ramet answers itself, with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class Request:
    """An agent's HTTP request, with its whole body."""

    method: str
    target: str
    headers: Headers  # with names in lower case
    body: bytes

    @property
    def line(self) -> str:
        """The method and the path, without the query."""
        return f"{self.method} {self.target.partition('?')[0]}"


class Exchange:
    """The server's side of a connection that carries one request."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self._connection = h11.Connection(h11.SERVER)

    @property
    def can_refuse(self) -> bool:
        """Whether nothing of a reply has been sent yet."""
        return self._connection.our_state is h11.SEND_RESPONSE

    async def read_request(self) -> Request:
        head = None
        body = bytearray()
        while not isinstance(event := self._connection.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self._connection.receive_data(await self._stream.receive_some())
            elif isinstance(event, h11.Request):
                head = event
            elif not isinstance(event, h11.Data):
                raise trio.BrokenResourceError
            elif len(body) > _MAX_BODY:
                raise Refused(413, "The request is too large.")
            else:
                body += event.data
        assert head
        return Request(
            method=head.method.decode(), target=head.target.decode("latin-1"), headers=head.headers, body=bytes(body)
        )

    async def begin_reply(self, status: int, headers: Headers) -> None:
        await self._send(h11.Response(status_code=status, headers=[*headers, (b"connection", b"close")]))

    async def send_data(self, data: bytes) -> None:
        await self._send(h11.Data(data))

    async def end_reply(self) -> None:
        await self._send(h11.EndOfMessage())

    async def refuse(self, refused: Refused) -> None:
        """Reply with an error in the form that the providers use."""
        body = {"type": "error", "error": {"type": "invalid_request_error", "message": str(refused)}}
        await self.begin_reply(refused.status, [(b"content-type", b"application/json")])
        await self.send_data(json.dumps(body).encode())
        await self.end_reply()

    async def _send(self, event: h11.Event) -> None:
        await self._stream.send_all(self._connection.send(event) or b"")
