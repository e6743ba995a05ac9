"""The HTTP proxy's protocol: reading a client's request, and opening the connection that it asks for.

A client sends either CONNECT, which asks for a tunnel, or a plain request for an http:// address. Only the head of
that first request is parsed. Everything after it is copied as it is, to the one server that the head named.
"""

import base64
import re
import socket
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

import trio
from msgspec import Struct

from ramet.supervisor.errors import PROXY_FAILED_TEXT
from ramet.supervisor.streams import StreamReader
from ramet.supervisor.worktrees.network import hosts

if TYPE_CHECKING:
    import h11

_MAX_HEAD_BYTES = 1 << 16
_SECONDS_PER_ADDRESS = 3
_HEADERS_NOT_FORWARDED = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_ASCII_WITHOUT_PERCENT = bytes(range(128)).replace(b"%", b"")
_UNSUPPORTED = "Ramet's proxy takes CONNECT, and requests for http:// addresses."
_INCOMPLETE = "The request's head is too long, or is cut short."


class ProxyError(Exception):
    """A failure that the client is told of, with this status and text."""

    def __init__(self, status: str, text: str) -> None:
        super().__init__(text)
        body = f"{text}\n".encode()
        head = (
            f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        self.response = head.encode() + body


class PlainHead(Struct, frozen=True):
    """The head of a plain HTTP request, as it is to be forwarded."""

    method: str
    path: str
    version: str
    headers: bytes  # whole lines, each with its line end


class ProxyRequest(Struct, frozen=True):
    """What a client asks of the proxy."""

    host: str
    port: int
    head: PlainHead | None  # None asks for a tunnel
    early_data: bytes  # what has already arrived after the head

    @property
    def authority(self) -> str:
        """The host and the port, as an address writes them."""
        if ":" in self.host:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"


async def read_request(client: trio.abc.ReceiveStream) -> ProxyRequest:
    """Read the head of the client's first request. Raise `ProxyError` if the proxy does not take it."""
    reader = StreamReader(client, _MAX_HEAD_BYTES)
    request_line = await reader.read_line()
    request, early_data = await _parse_head(client, _acceptable_to_h11(request_line) + reader.unread)
    method = request.method.decode()
    target = unquote(request.target.decode(), "latin-1")
    version = request_line.split()[-1].decode()
    if version not in ("HTTP/1.0", "HTTP/1.1") or not re.fullmatch("[A-Z-]+", method):
        raise _bad_request(_UNSUPPORTED)

    if method == "CONNECT":
        host, port = _destination(target, default_port=443)
        return ProxyRequest(host=host, port=port, head=None, early_data=early_data)

    address = re.fullmatch(r"http://(?P<authority>[^/?]+)/?(?P<rest>.*)", target)
    if not address:
        raise _bad_request(_UNSUPPORTED)
    host, port = _destination(address["authority"], default_port=80)
    headers = _forwarded_headers(request, address["authority"])
    head = PlainHead(method=method, path=f"/{address['rest']}", version=version, headers=headers)
    return ProxyRequest(host=host, port=port, head=head, early_data=early_data)


def _acceptable_to_h11(request_line: bytes) -> bytes:
    """Return the request line in a form in which h11 takes two things that real clients send.

    One is an address with bytes outside ASCII, which are quoted here and unquoted after parsing. The other is a
    request with no Host header, which h11 allows only in HTTP/1.0. The proxy has no use for that header.
    """
    quoted = quote(request_line, safe=_ASCII_WITHOUT_PERCENT)
    return quoted.replace(" HTTP/1.1", " HTTP/1.0").encode()


async def _parse_head(client: trio.abc.ReceiveStream, received: bytes) -> tuple["h11.Request", bytes]:
    """Parse the head that starts with `received`. Return it, and the bytes that arrived after it."""
    # h11 is imported late, so that a session with no network does not wait for it.
    import h11

    parser = h11.Connection(h11.SERVER, max_incomplete_event_size=_MAX_HEAD_BYTES)
    while received:
        parser.receive_data(received)
        try:
            event = parser.next_event()
        except h11.RemoteProtocolError as error:
            too_long = error.error_status_hint == 431
            raise _bad_request(_INCOMPLETE if too_long else _UNSUPPORTED) from None
        if isinstance(event, h11.Request):
            early_data, _ = parser.trailing_data
            return event, early_data
        received = bytes(await client.receive_some())
    raise _bad_request(_INCOMPLETE)


def _destination(authority: str, *, default_port: int) -> tuple[str, int]:
    host, port = hosts.split(authority)
    port = port or default_port
    if not re.fullmatch(r"[a-z0-9_.:-]{1,253}", host) or port > 65535:
        raise _bad_request(_UNSUPPORTED)
    return host, port


def _forwarded_headers(request: "h11.Request", authority: str) -> bytes:
    headers = [(b"Host", authority.encode())]
    for name, value in request.headers.raw_items():
        if name.lower() not in _HEADERS_NOT_FORWARDED:
            headers.append((name, value))
    # A connection carries one request, so that each request is judged by its own address.
    headers.append((b"Connection", b"close"))
    return b"".join(name + b": " + value + b"\r\n" for name, value in headers)


def _bad_request(text: str) -> ProxyError:
    return ProxyError("400 Bad Request", text)


async def connect(request: ProxyRequest) -> tuple[trio.SocketStream, bytes]:
    """Connect to the request's server, through the user's own proxy if there is one, and pass the request on.

    Return the stream, and the reply that the client must be sent before anything from that stream.
    """
    upstream = _upstream_proxy(request)
    try:
        if upstream:
            server, login = await _connect_to_proxy(upstream)
        else:
            server = await _connect_directly(request)
            login = b""
    except (OSError, ValueError) as error:
        raise ProxyError("502 Bad Gateway", f"{PROXY_FAILED_TEXT} {request.authority}: {error}") from None

    opening = b""
    reply = b""
    if head := request.head:
        target = f"http://{request.authority}{head.path}" if upstream else head.path
        opening = f"{head.method} {target} {head.version}\r\n".encode("latin-1") + head.headers + login + b"\r\n"
    elif upstream:
        opening = f"CONNECT {request.authority} HTTP/1.1\r\nHost: {request.authority}\r\n".encode() + login + b"\r\n"
    else:
        reply = b"HTTP/1.1 200 Connection established\r\n\r\n"
    try:
        await server.send_all(opening + request.early_data)
    except BaseException:
        await trio.aclose_forcefully(server)
        raise
    return server, reply


def _upstream_proxy(request: ProxyRequest) -> str | None:
    """Return the address of the user's own proxy, if the request must go through it."""
    from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

    if request.host in hosts.LOOPBACK_NAMES or proxy_bypass_environment(request.authority):
        return None
    proxies: dict[str, str] = getproxies_environment()
    return proxies.get("http" if request.head else "https")


async def _connect_directly(request: ProxyRequest) -> trio.SocketStream:
    found = await trio.socket.getaddrinfo(request.host, request.port, type=socket.SOCK_STREAM)
    addresses = [str(socket_address[0]) for *_, socket_address in found]
    allowed = [address for address in addresses if hosts.may_lead_to(request.host, address)]
    if not allowed:
        raise OSError("the name leads to a local address. To allow that, list the address itself")
    for address in allowed[:-1]:
        with trio.move_on_after(_SECONDS_PER_ADDRESS):
            try:
                return await trio.open_tcp_stream(address, request.port)
            except OSError:
                continue
    return await trio.open_tcp_stream(allowed[-1], request.port)


async def _connect_to_proxy(address: str) -> tuple[trio.SocketStream, bytes]:
    """Connect to the user's own proxy. Return the stream, and the header line that signs in, if one is needed."""
    parts = urlsplit(address if "://" in address else f"http://{address}")
    if parts.scheme != "http" or not parts.hostname:
        raise ValueError("your own proxy variable must name an http:// address")
    login = b""
    if parts.username:
        credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        login = b"Proxy-Authorization: Basic " + base64.b64encode(credentials.encode()) + b"\r\n"
    return await trio.open_tcp_stream(parts.hostname, parts.port or 80), login
