"""The supervisor's end of a worker's pipes. The worker is untrusted, and its faults end its own attempt only."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import trio

from ramet.ipc import messages as m
from ramet.ipc.frames import Decoder, ProtocolError, encode
from ramet.sandbox.launch import Sandboxed
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.text import span, tail

R = TypeVar("R", bound=m.Reply)


class RequestFailed(TaskFailure):
    """The worker is alive, and reports that it could not carry out a request."""


class WorkerDied(TaskFailure):
    """The worker's process ended."""


class NodeLost(WorkerDied):
    """With the machine that it ran on."""


class Channel:
    def __init__(self, sandboxed: Sandboxed) -> None:
        self.sandboxed = sandboxed
        self.idle = True  # stays False after a request that was cancelled or broke the protocol
        self.on_touched: Callable[[list[str]], None] = lambda _: None
        self.on_first_reply: Callable[[], object] = lambda: None
        self.on_limit_exceeded: Callable[[str], None] = lambda _: None
        self.limit_exceeded: str | None = None  # the limit for which it was killed
        self._decoder = Decoder(m.Reply, json.loads)
        self._sending = trio.Lock()

    async def ask(
        self,
        request: m.Request,
        answer: type[R],
        *,
        within: float = float("inf"),
        meanwhile: Callable[[m.Reply], None] = lambda _: None,
    ) -> R:
        """Send `request` and wait for its `answer`. Other replies that the request allows go to `meanwhile`."""
        self.idle = False
        with trio.move_on_after(within):
            await self._send(request)
            while not isinstance(reply := await self._receive(), answer | m.Failed):
                if not isinstance(reply, m.ALLOWED[type(request)]):
                    raise TaskFailure(f"its worker broke the protocol: {type(reply).__name__} was not expected")
                if isinstance(reply, m.Touched):
                    self.on_touched(reply.paths)
                else:
                    meanwhile(reply)
            self.idle = True
            if isinstance(reply, m.Failed):
                raise RequestFailed(tail(reply.reason))
            return reply
        raise TaskFailure(f"its worker did not answer within {span(within)}")

    def kill_for_limit(self, reason: str) -> None:
        self.limit_exceeded = reason
        self.on_limit_exceeded(reason)

    async def tell(self, request: m.OpenShell | m.Interrupt) -> None:
        await self._send(request)

    async def _send(self, request: m.Request) -> None:
        # If the pipe is broken the worker is dead, and the next read says how it died.
        async with self._sending:
            with suppress(trio.BrokenResourceError):
                await self.sandboxed.stream.send_all(encode(request))

    async def _receive(self) -> m.Reply:
        try:
            while (reply := self._decoder.next()) is None:
                data = await self.sandboxed.stream.receive_some(1 << 16)
                if not data and self.limit_exceeded:
                    raise TaskFailure(self.limit_exceeded)
                if not data:
                    complaint = tail(self.sandboxed.complaint(), 1)
                    raise WorkerDied("its worker died" + (f": {complaint}" if complaint else ""))
                self._decoder.feed(data)
        except ProtocolError as error:
            raise TaskFailure(f"its worker broke the protocol: {error}") from None
        first, self.on_first_reply = self.on_first_reply, lambda: None
        first()
        return cast(m.Reply, reply)
