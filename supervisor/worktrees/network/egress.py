"""One sandbox's ways out: the proxy to its hosts, and the forwarded ports of the user's loopback."""

import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

import trio

from ramet.supervisor.errors import PROXY_REFUSED_STATUS, PROXY_REFUSED_TEXT
from ramet.supervisor.log import events as e
from ramet.supervisor.worktrees.network import hosts, proxy

_MAX_OPEN_CONNECTIONS = 256
_MAX_LOGGED_REFUSALS = 1000
_OPENING_SECONDS = 60
_DISCONNECTED = (trio.BrokenResourceError, trio.ClosedResourceError, OSError)

# A function with which the supervisor itself serves a connection.
Service = Callable[[trio.SocketStream], Awaitable[None]]


class Egress:
    """The server of one sandbox's outgoing connections, which allows those that the sandbox's access names."""

    def __init__(
        self, name: str, access: e.Access, services: Mapping[int, Service], record: Callable[[e.Event], Awaitable[None]]
    ) -> None:
        self.refused: dict[str, None] = {}  # the refused hosts, in order, until they have been reported
        self._name = name
        self._access = access
        self._services = services
        self._record = record
        self._connection_slots = trio.Semaphore(_MAX_OPEN_CONNECTIONS)
        self._logged_ports: set[int] = set()
        self._refusal_count = 0

    async def serve(self, listeners: Sequence[socket.socket]) -> None:
        """Serve until cancelled, then close the listeners. One on no forwarded or served port is the proxy's."""
        trio_listeners = [trio.socket.from_stdlib_socket(listener) for listener in listeners]
        try:
            async with trio.open_nursery() as nursery:
                for listener in trio_listeners:
                    nursery.start_soon(self._accept, listener, nursery)
        finally:
            for listener in trio_listeners:
                listener.close()

    async def _accept(self, listener: trio.socket.SocketType, nursery: trio.Nursery) -> None:
        port = listener.getsockname()[1]
        while True:
            await self._connection_slots.acquire()
            try:
                connection, _ = await listener.accept()
                nursery.start_soon(self._handle, trio.SocketStream(connection), port)
            except OSError:
                self._connection_slots.release()
                await trio.sleep(0.1)

    async def _handle(self, client: trio.SocketStream, port: int) -> None:
        try:
            async with client:
                if port in self._services:
                    with suppress(*_DISCONNECTED):
                        await self._services[port](client)
                elif server := await self._open_server(client, port):
                    async with server, trio.open_nursery() as nursery:
                        nursery.start_soon(_copy, client, server, nursery.cancel_scope)
                        nursery.start_soon(_copy, server, client, nursery.cancel_scope)
        finally:
            self._connection_slots.release()

    async def _open_server(self, client: trio.SocketStream, port: int) -> trio.SocketStream | None:
        """Connect to where the client wants to go. Return None if that is refused, fails or takes too long."""
        with trio.move_on_after(_OPENING_SECONDS), suppress(*_DISCONNECTED):
            if port in self._access.host_ports:
                return await self._open_forwarded_port(port)
            return await self._open_as_proxy(client)
        return None

    async def _open_forwarded_port(self, port: int) -> trio.SocketStream:
        # A test suite may open thousands of connections, so only the first is logged, unless `network` lists the port.
        if port not in self._logged_ports or any(hosts.split(entry)[1] == port for entry in self._access.network):
            await self._record(e.ConnectionMade(self._name, "localhost", port, True))
            self._logged_ports.add(port)
        return await trio.open_tcp_stream("localhost", port)

    async def _open_as_proxy(self, client: trio.SocketStream) -> trio.SocketStream | None:
        try:
            request = await proxy.read_request(client)
            if not self._allows(request):
                raise await self._refuse(request)
            await self._record(e.ConnectionMade(self._name, request.host, request.port, True))
            server, reply = await proxy.connect(request)
        except proxy.ProxyError as error:
            await client.send_all(error.response)
            return None
        with trio.CancelScope(shield=True), suppress(*_DISCONNECTED):
            await client.send_all(reply)
        return server

    def _allows(self, request: proxy.ProxyRequest) -> bool:
        if request.host in hosts.LOOPBACK_NAMES and request.port in self._access.host_ports:
            return True
        return hosts.opens(self._access.network, request.host, request.port)

    async def _refuse(self, request: proxy.ProxyRequest) -> proxy.ProxyError:
        """Log the refusal, and return the error that tells the client which setting would allow the request."""
        entry = request.authority
        if request.port in (80, 443):
            entry = entry.rpartition(":")[0]
        self._refusal_count += 1
        if self._refusal_count <= _MAX_LOGGED_REFUSALS:
            self.refused[entry] = None
            await self._record(e.ConnectionMade(self._name, request.host, request.port, False))
        # Many clients show only the status line of a refused tunnel.
        return proxy.ProxyError(
            f"403 {PROXY_REFUSED_STATUS}: add {entry} to the setting network",
            f'{PROXY_REFUSED_TEXT} {entry}. The setting network = ["{entry}"] would.',
        )


async def _copy(source: trio.SocketStream, sink: trio.SocketStream, both_directions: trio.CancelScope) -> None:
    """Copy one direction of a connection. If either end breaks, stop the other direction too."""
    try:
        async for data in source:
            await sink.send_all(data)
        await sink.send_eof()
    except _DISCONNECTED:
        both_directions.cancel()
