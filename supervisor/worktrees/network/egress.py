"""One sandbox's ways out: the proxy to its hosts, and the forwarded ports of the user's loopback."""

import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.worktrees.network import hosts, proxy

_MAX_OPEN = 256
_MAX_LOGGED_REFUSALS = 1000
_OPENING_SECONDS = 60
_GONE = (trio.BrokenResourceError, trio.ClosedResourceError, OSError)

Service = Callable[[trio.SocketStream], Awaitable[None]]  # the supervisor itself serves the connection


class Egress:
    def __init__(
        self, name: str, access: e.Access, services: Mapping[int, Service], record: Callable[[e.Event], Awaitable[None]]
    ) -> None:
        self.refused: dict[str, None] = {}  # hosts, until someone has told of them
        self._name = name
        self._access = access
        self._services = services
        self._record = record
        self._room = trio.Semaphore(_MAX_OPEN)
        self._forwarded: set[int] = set()
        self._refusals = 0

    async def serve(self, listeners: Sequence[socket.socket]) -> None:
        """Until it is cancelled. It owns the listeners, and one on no forwarded or served port is the proxy's."""
        taken = [trio.socket.from_stdlib_socket(listener) for listener in listeners]
        try:
            async with trio.open_nursery() as nursery:
                for listener in taken:
                    nursery.start_soon(self._accept, listener, nursery)
        finally:
            for listener in taken:
                listener.close()

    async def _accept(self, listener: trio.socket.SocketType, nursery: trio.Nursery) -> None:
        port = listener.getsockname()[1]
        while True:
            await self._room.acquire()
            try:
                nursery.start_soon(self._carry, trio.SocketStream((await listener.accept())[0]), port)
            except OSError:
                self._room.release()
                await trio.sleep(0.1)

    async def _carry(self, client: trio.SocketStream, port: int) -> None:
        try:
            async with client:
                if port in self._services:
                    with suppress(*_GONE):
                        await self._services[port](client)
                    return
                server = None
                with trio.move_on_after(_OPENING_SECONDS), suppress(*_GONE):
                    server = await (self._forward(port) if port in self._access.host_ports else self._proxy(client))
                if server:
                    async with server, trio.open_nursery() as both:
                        both.start_soon(_pour, client, server, both.cancel_scope)
                        both.start_soon(_pour, server, client, both.cancel_scope)
        finally:
            self._room.release()

    async def _forward(self, port: int) -> trio.SocketStream:
        # A test suite may open thousands, so only the first is logged, unless `network` lists it.
        if port not in self._forwarded or any(hosts.split(entry)[1] == port for entry in self._access.network):
            await self._record(e.ConnectionMade(self._name, "localhost", port, True))
            self._forwarded.add(port)
        return await trio.open_tcp_stream("localhost", port)

    async def _proxy(self, client: trio.SocketStream) -> trio.SocketStream | None:
        try:
            wanted = await proxy.read_request(client)
            forwarded = wanted.host in hosts.LOOPBACK_NAMES and wanted.port in self._access.host_ports
            if not forwarded and not hosts.opens(self._access.network, wanted.host, wanted.port):
                raise await self._refusal(wanted)
            await self._record(e.ConnectionMade(self._name, wanted.host, wanted.port, True))
            server, owed = await proxy.connect(wanted)
        except proxy.ProxyError as error:
            await client.send_all(error.response)
            return None
        with trio.CancelScope(shield=True), suppress(*_GONE):
            await client.send_all(owed)
        return server

    async def _refusal(self, wanted: proxy.ProxyRequest) -> proxy.ProxyError:
        entry = wanted.authority if wanted.port not in (80, 443) else wanted.authority.rpartition(":")[0]
        self._refusals += 1
        if self._refusals <= _MAX_LOGGED_REFUSALS:
            self.refused[entry] = None
            await self._record(e.ConnectionMade(self._name, wanted.host, wanted.port, False))
        # Many clients show only the status line of a refused tunnel.
        return proxy.ProxyError(
            f"403 Blocked by Ramet: add {entry} to the setting network",
            f'Ramet\'s sandbox does not allow {entry}. The setting network = ["{entry}"] would.',
        )


async def _pour(source: trio.SocketStream, sink: trio.SocketStream, both: trio.CancelScope) -> None:
    try:
        async for data in source:
            await sink.send_all(data)
        await sink.send_eof()
    except _GONE:
        both.cancel()
