"""Calls in both directions over one stream, each of which can be cancelled.

They are pickled, as Ray's own are: a node is trusted as the user's machine is. Its children are not, and reach it only
through the worker's protocol.
"""

import itertools
import math
import pickle
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import trio

from ramet.supervisor.errors import DiskFull, OutOfSpace, RametError, TaskFailure
from ramet.supervisor.worktrees.channel import NodeLost

Note = Callable[[Any], None]  # passes something on while a call is under way
Handler = Callable[[str, tuple[Any, ...], Note], Awaitable[Any]]


class NodeOutOfSpace(TaskFailure, OutOfSpace):
    """A call failed because the node's disk is full."""


class Peer:
    def __init__(self, stream: trio.abc.Stream, name: str, handler: Handler) -> None:
        self.lost = False
        self._stream = stream
        self._name = name
        self._handler = handler
        self._numbers = itertools.count()
        self._outbox, self._unsent = trio.open_memory_channel[bytes](math.inf)
        self._asked: dict[int, trio.MemorySendChannel[tuple[str, Any]]] = {}
        self._serving: dict[int, trio.CancelScope] = {}

    async def call(self, name: str, *args: Any, meanwhile: Note = lambda _: None) -> Any:
        number = next(self._numbers)
        self._asked[number], answers = trio.open_memory_channel[tuple[str, Any]](math.inf)
        try:
            self._post("call", number, (name, args))
            kind, value = ("lost", None) if self.lost else await answers.receive()
            while kind == "note":
                meanwhile(value)
                kind, value = await answers.receive()
        except BaseException:
            self._post("cancel", number, None)
            raise
        finally:
            del self._asked[number]
        if isinstance(value, Exception):
            raise value
        if kind == "lost":
            raise NodeLost(f"the node {self._name} was lost")
        return value

    async def run(self) -> None:
        """Until the other side is gone."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send)
                with suppress(trio.BrokenResourceError):
                    await self._receive(nursery)
                nursery.cancel_scope.cancel()
        finally:
            self.lost = True
            for waiting in self._asked.values():
                waiting.send_nowait(("lost", None))

    async def _receive(self, nursery: trio.Nursery) -> None:
        buffer = bytearray()
        while data := await self._stream.receive_some(1 << 20):
            buffer += data
            while len(buffer) >= 8 and len(buffer) >= (end := 8 + int.from_bytes(buffer[:8])):
                kind, number, value = pickle.loads(buffer[8:end])
                del buffer[:end]
                if kind == "call":
                    self._serving[number] = trio.CancelScope()
                    nursery.start_soon(self._serve, number, *value)
                elif kind == "cancel":
                    self._serving.get(number, trio.CancelScope()).cancel()
                elif number in self._asked:
                    self._asked[number].send_nowait((kind, value))

    async def _serve(self, number: int, name: str, args: tuple[Any, ...]) -> None:
        try:
            with self._serving[number]:
                self._post(
                    "done", number, await self._handler(name, args, lambda note: self._post("note", number, note))
                )
        except Exception as error:
            usual = isinstance(error, TaskFailure | RametError | OSError) and not isinstance(error, DiskFull)
            self._post("error", number, error if usual else TaskFailure(f"{type(error).__name__}: {error}"))
        finally:
            del self._serving[number]

    def _post(self, kind: str, number: int, value: object) -> None:
        if not self.lost:
            data = pickle.dumps((kind, number, value))
            self._outbox.send_nowait(len(data).to_bytes(8) + data)

    async def _send(self) -> None:
        with suppress(trio.BrokenResourceError):
            async for data in self._unsent:
                await self._stream.send_all(data)
