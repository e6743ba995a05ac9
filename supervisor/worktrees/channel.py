"""The supervisor's end of a worker's pipes. The worker is untrusted, and its faults end its own attempt only."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import trio

from ramet.ipc import messages as m
from ramet.ipc.frames import Decoder, ProtocolError, encode
from ramet.sandbox.launch import Sandboxed
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.text import span, tail

R = TypeVar("R", bound=m.Reply)


class RequestFailed(TaskFailure):
    """The worker is alive, and reports that it could not carry out a request."""

    cause = Cause.MACHINE


class WorkerDied(TaskFailure):
    """The worker's process ended."""

    cause = Cause.MACHINE


class SandboxDidNotStart(WorkerDied):
    """The sandbox complained and ended before its worker had said anything."""


class NodeLost(WorkerDied):
    """The worker was lost together with the machine that it ran on."""


def _ignore(*_: object) -> None:
    pass


class Channel:
    """A connection to one worker on this machine, which checks each reply against the request that is open."""

    def __init__(
        self,
        sandboxed: Sandboxed,
        *,
        on_touched: Callable[[list[str]], None] = _ignore,
        on_first_reply: Callable[[], None] = _ignore,
    ) -> None:
        self.sandboxed = sandboxed
        self.idle = True  # stays False after a request that was cancelled or broke the protocol
        self._on_touched = on_touched
        self._on_first_reply = on_first_reply
        self._has_replied = False
        self._killed_for: Exception | None = None
        self._decoder = Decoder(m.Reply, json.loads)
        self._sending = trio.Lock()

    async def ask(
        self,
        request: m.Request,
        answer: type[R],
        *,
        within: float = float("inf"),
        meanwhile: Callable[[m.Reply], None] = _ignore,
    ) -> R:
        """Send `request` and wait for its `answer`. Other replies that the request allows go to `meanwhile`."""
        self.idle = False
        with trio.move_on_after(within):
            await self._send(request)
            while not isinstance(reply := await self._receive(), answer | m.Failed):
                if not isinstance(reply, m.ALLOWED[type(request)]):
                    raise TaskFailure(f"its worker broke the protocol: {type(reply).__name__} was not expected")
                if isinstance(reply, m.Touched):
                    self._on_touched(reply.paths)
                else:
                    meanwhile(reply)
            self.idle = True
            if isinstance(reply, m.Failed):
                raise RequestFailed(tail(reply.reason))
            return reply
        raise TaskFailure(f"its worker did not answer within {span(within)}", cause=Cause.LIMIT)

    def expect_kill(self, reason: str) -> None:
        """Note which limit the worker is about to be killed for, so that its request fails with that reason."""
        self.fail_with(TaskFailure(reason, cause=Cause.LIMIT))

    def fail_with(self, error: Exception) -> None:
        """Note the error that the worker is about to be killed for, so that its request raises it."""
        self._killed_for = error

    async def tell(self, request: m.OpenShell | m.Interrupt) -> None:
        """Send a request that has no answer."""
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
                if not data:
                    raise self._cause_of_death()
                self._decoder.feed(data)
        except ProtocolError as error:
            raise TaskFailure(f"its worker broke the protocol: {error}") from None
        if not self._has_replied:
            self._has_replied = True
            self._on_first_reply()
        return cast(m.Reply, reply)

    def _cause_of_death(self) -> Exception:
        if self._killed_for:
            return self._killed_for
        if last_words := tail(self.sandboxed.error_output(), 1):
            kind = WorkerDied if self._has_replied else SandboxDidNotStart
            return kind(f"its worker died: {last_words}")
        return WorkerDied("its worker died")
