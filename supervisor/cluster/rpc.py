"""Calls in both directions over one stream, each of which can be cancelled.

They are pickled, as Ray's own are: a node is trusted as the user's machine is. Its children are not, and reach it only
through the worker's protocol.

A message is its length in eight bytes, then the tuple `(kind, number of the call, value)`. The caller sends "call" and
perhaps "cancel". The other side sends any number of "note", then "done" or "error".
"""

import itertools
import math
import pickle
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from ramet.supervisor.errors import Cause, DiskFull, OutOfSpace, RametError, TaskFailure
from ramet.supervisor.streams import StreamReader
from ramet.supervisor.worktrees.channel import NodeLost

Notify = Callable[[Any], None]  # passes something on while a call is under way
Handler = Callable[[str, tuple[Any, ...], Notify], Awaitable[Any]]

_HEADER_BYTES = 8


class NodeOutOfSpace(TaskFailure, OutOfSpace):
    """A call failed because the node's disk is full."""

    cause = Cause.MACHINE


class Peer:
    """One end of such a stream. `handler` answers the calls of the other end, which errors call `name`."""

    def __init__(self, stream: trio.abc.Stream, name: str, handler: Handler) -> None:
        self.lost = False
        self._stream = stream
        self._reader = StreamReader(stream)
        self._name = name
        self._handler = handler
        self._numbers = itertools.count()
        self._outbox, self._unsent = trio.open_memory_channel[bytes](math.inf)
        self._waiting: dict[int, trio.MemorySendChannel[tuple[str, Any]]] = {}
        self._serving: dict[int, trio.CancelScope] = {}

    async def call(self, name: str, *args: Any, on_note: Notify = lambda _: None) -> Any:
        """Call the other end's handler, and return or raise what it does. Raise `NodeLost` if that end is gone."""
        number = next(self._numbers)
        sender, answers = trio.open_memory_channel[tuple[str, Any]](math.inf)
        self._waiting[number] = sender
        if self.lost:
            sender.send_nowait(("lost", None))
        try:
            self._post("call", number, (name, args))
            kind, value = await answers.receive()
            while kind == "note":
                on_note(value)
                kind, value = await answers.receive()
        except BaseException:
            self._post("cancel", number, None)
            raise
        finally:
            del self._waiting[number]
        if kind == "error":
            raise value
        if kind == "lost":
            raise NodeLost(f"the node {self._name} was lost")
        return value

    async def run(self) -> None:
        """Send and receive until the other end is gone."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send)
                with suppress(trio.BrokenResourceError):
                    await self._receive(nursery)
                nursery.cancel_scope.cancel()
        finally:
            self.lost = True
            for waiting in self._waiting.values():
                waiting.send_nowait(("lost", None))

    async def _receive(self, nursery: trio.Nursery) -> None:
        while message := await self._read_message():
            kind, number, value = pickle.loads(message)
            if kind == "call":
                name, args = value
                self._serving[number] = trio.CancelScope()
                nursery.start_soon(self._serve, number, name, args)
            elif kind == "cancel":
                if number in self._serving:
                    self._serving[number].cancel()
            elif number in self._waiting:
                self._waiting[number].send_nowait((kind, value))

    async def _read_message(self) -> bytes | None:
        header = await self._reader.read_exactly(_HEADER_BYTES)
        if header is None:
            return None
        return await self._reader.read_exactly(int.from_bytes(header))

    async def _serve(self, number: int, name: str, args: tuple[Any, ...]) -> None:
        try:
            with self._serving[number]:
                result = await self._handler(name, args, partial(self._post, "note", number))
                self._post("done", number, result)
        except Exception as error:
            self._post("error", number, _for_the_caller(error))
        finally:
            del self._serving[number]

    def _post(self, kind: str, number: int, value: object) -> None:
        if not self.lost:
            data = pickle.dumps((kind, number, value))
            self._outbox.send_nowait(len(data).to_bytes(_HEADER_BYTES) + data)

    async def _send(self) -> None:
        with suppress(trio.BrokenResourceError):
            async for data in self._unsent:
                await self._stream.send_all(data)


def _for_the_caller(error: Exception) -> Exception:
    """Return an expected error as it is. Any other, and this machine's `DiskFull`, fails only the caller's task."""
    if isinstance(error, TaskFailure | RametError | OSError) and not isinstance(error, DiskFull):
        return error
    return TaskFailure(f"{type(error).__name__}: {error}")
