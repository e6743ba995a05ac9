"""The HTTP proxy's protocol: reading a client's request, and opening the connection that it asks for."""

import base64
import re
import socket
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import trio

from ramet.supervisor.worktrees.network import hosts

_MAX_HEAD = 1 << 16
_FOR_THE_PROXY = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_START = re.compile(
    r"CONNECT (?P<tunnel>\S+) HTTP/1\.[01]|(?P<verb>[A-Z-]+) http://(?P<site>[^/?\s]+)(?P<rest>\S* HTTP/1\.[01])"
)


class ProxyError(Exception):
    """The client is answered with this status and text."""

    def __init__(self, status: str, text: str) -> None:
        super().__init__(text)
        body = f"{text}\n".encode()
        head = (
            f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        self.response = head.encode() + body


@dataclass(frozen=True)
class ProxyRequest:
    host: str
    port: int
    head: tuple[str, str, bytes] | None  # of a plain request: its method, path and version, and headers. None to tunnel
    early: bytes  # what came after the head

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


async def read_request(client: trio.abc.Stream) -> ProxyRequest:
    head, early = await _read_head(client)
    first, *headers = head.split(b"\r\n")
    found = _START.fullmatch(first.decode("latin-1"))
    host, port = hosts.split(found["tunnel"] or found["site"]) if found else ("", None)
    if not found or not re.fullmatch(r"[a-z0-9_.:-]{1,253}", host) or (port or 0) > 65535:
        raise ProxyError("400 Bad Request", "Ramet's proxy takes CONNECT, and requests for http:// addresses.")
    if found["tunnel"]:
        return ProxyRequest(host, port or 443, None, early)
    # One request a connection, so that each is judged by its own address.
    kept = [line for line in headers if line.partition(b":")[0].strip().lower() not in _FOR_THE_PROXY]
    lines = b"".join(line + b"\r\n" for line in [b"Host: " + found["site"].encode(), *kept, b"Connection: close"])
    rest = found["rest"] if found["rest"].startswith("/") else f"/{found['rest']}"
    return ProxyRequest(host, port or 80, (found["verb"], rest, lines), early)


async def connect(wanted: ProxyRequest) -> tuple[trio.SocketStream, bytes]:
    """A stream on which the wish has been sent, through the user's own proxy if any, and what the client is owed."""
    onward = getproxies_environment().get("http" if wanted.head else "https")
    if wanted.host in hosts.LOOPBACK_NAMES or proxy_bypass_environment(wanted.authority):
        onward = None
    try:
        server, login = await _reach_proxy(onward) if onward else (await _reach(wanted), b"")
    except (OSError, ValueError) as error:
        raise ProxyError("502 Bad Gateway", f"Ramet's proxy could not reach {wanted.authority}: {error}") from None
    opening = owed = b""
    if wanted.head:
        verb, rest, headers = wanted.head
        factory = f"http://{wanted.authority}" if onward else ""
        opening = f"{verb} {factory}{rest}\r\n".encode("latin-1") + headers + login + b"\r\n"
    elif onward:
        opening = f"CONNECT {wanted.authority} HTTP/1.1\r\nHost: {wanted.authority}\r\n".encode() + login + b"\r\n"
    else:
        owed = b"HTTP/1.1 200 Connection established\r\n\r\n"
    try:
        await server.send_all(opening + wanted.early)
    except BaseException:
        await trio.aclose_forcefully(server)
        raise
    return server, owed


async def _reach(wanted: ProxyRequest) -> trio.SocketStream:
    found = await trio.socket.getaddrinfo(wanted.host, wanted.port, type=socket.SOCK_STREAM)
    addresses = [str(info[4][0]) for info in found if hosts.may_lead_to(wanted.host, str(info[4][0]))]
    if not addresses:
        raise OSError("the name leads to a local address. To allow that, list the address itself")
    for address in addresses[:-1]:
        with trio.move_on_after(3):
            try:
                return await trio.open_tcp_stream(address, wanted.port)
            except OSError:
                continue
    return await trio.open_tcp_stream(addresses[-1], wanted.port)


async def _reach_proxy(address: str) -> tuple[trio.SocketStream, bytes]:
    parts = urlsplit(address if "://" in address else f"http://{address}")
    if parts.scheme != "http" or not parts.hostname:
        raise ValueError("your own proxy variable must name an http:// address")
    secret = base64.b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode())
    login = b"Proxy-Authorization: Basic " + secret + b"\r\n" if parts.username else b""
    return await trio.open_tcp_stream(parts.hostname, parts.port or 80), login


async def _read_head(stream: trio.abc.Stream) -> tuple[bytes, bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > _MAX_HEAD or not (more := await stream.receive_some()):
            raise ProxyError("400 Bad Request", "The request's head is too long, or is cut short.")
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head, rest
