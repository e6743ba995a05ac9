"""A reply that is read in batches, with or without TLS and a proxy, is the reply that was sent."""

import os
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import h11
import httpcore2
import httpx2
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from ramet.supervisor.models import connection
from ramet.supervisor.models.batching import BatchingStream, ChunkJoiner
from support.certificates import server_context

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
WORDS = 300


def chunk(data, form=b"%x"):
    return form % len(data) + b"\r\n" + data + b"\r\n"


def as_read(pieces):
    """Return the body that h11 finds in the pieces, and how the reply ends."""
    client = h11.Connection(h11.CLIENT)
    client.send(h11.Request(method="GET", target="/", headers=[("host", "h")]))
    body = b""
    try:
        for piece in [*filter(None, pieces), b""]:
            client.receive_data(piece)
            while (event := client.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.EndOfMessage):
                    return body, "whole"
                body += getattr(event, "data", b"")
    except h11.RemoteProtocolError:
        return body, "broken"


CONTENTS = st.lists(st.sampled_from([b"a", b"1", b"\r", b"\n", b"\r\n", END]), min_size=1, max_size=20).map(b"".join)
CHUNKS = st.builds(chunk, CONTENTS, st.sampled_from([b"%x", b"%x", b"%08X", b"%x;name=value"]))


@given(
    head=st.sampled_from([HEAD, HEAD, HEAD, b"HTTP/1.1 200 OK\r\nX-Transfer-Encoding: chunked\r\n\r\n"]),
    chunks=st.lists(CHUNKS, max_size=6),
    ending=st.sampled_from([END, b"0\r\nA: b\r\n\r\n", b"", b"5\r\nab", b"1\r\nabc\r\n", b"no size\r\n"]),
    cuts=st.lists(st.integers(len(HEAD) - 3, 200), max_size=12),
)
def test_joined_chunks_read_the_same_wherever_the_network_splits_them(head, chunks, ending, cuts):
    reply = head + b"".join(chunks) + ending
    places = [0, *sorted(cuts), None]
    pieces = [reply[start:end] for start, end in pairwise(places) if reply[start:end]]
    joiner = ChunkJoiner()
    assert as_read([joiner.join(piece) for piece in pieces]) == as_read(pieces)


class Trickle(httpcore2.AsyncNetworkStream):
    """A server that sends a word every 10 ms."""

    def __init__(self):
        self._started = trio.current_time()
        self._sent = 0

    async def read(self, max_bytes, timeout=None):
        await trio.sleep_until(self._started + (self._sent + 1) * 0.01)
        due = min(round((trio.current_time() - self._started) / 0.01), WORDS)
        words = b"w" * (due - self._sent)
        self._sent = due
        return words


async def test_a_reply_that_trickles_takes_few_reads_and_is_hardly_delayed(autojump_clock):
    started = trio.current_time()
    stream = BatchingStream(Trickle())
    reads = []
    while sum(reads) < WORDS:
        reads.append(len(await stream.read(65536)))
    assert reads[:3] == [1, 1, 1]
    assert len(reads) < 40
    assert trio.current_time() - started <= WORDS * 0.01 + 0.1


class Echo(BaseHTTPRequestHandler):
    """Sends a request's body back in many chunks. It is a proxy too, though only to the test's own server."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.server.clients.append(self.client_address)
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.startswith("/closing"):
            self._close_after(body)
            return
        size = len(body) // WORDS
        chunks = [chunk(body[start : start + size]) for start in range(0, len(body), size)]
        self.wfile.write(HEAD + b"".join(chunks) + END)

    def _close_after(self, body):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)
        if self.path.endswith("politely"):
            with suppress(OSError):
                self.connection.unwrap()

    def do_CONNECT(self):
        self.server.clients.append(self.client_address)
        self.close_connection = True
        with socket.create_connection(self.server.target) as target:
            self.wfile.write(HEAD)  # as some proxies answer, although no chunks follow
            threading.Thread(target=copy, args=(target, self.connection), daemon=True).start()
            copy(self.connection, target)


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start a server, with a certificate for the given address that the client trusts, or without TLS."""
    monkeypatch.setattr(os, "environ", {})
    servers = []

    def start(certified=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
        server.clients = []
        server.url = f"{'https' if certified else 'http'}://127.0.0.1:{server.server_port}"
        if certified:
            os.environ["SSL_CERT_FILE"] = str(tmp_path / "certificate.pem")
            context = server_context(tmp_path / "certificate.pem", certified)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("way", ["plain", "tls", "tunnel"])
async def test_replies_arrive_whole_in_few_pieces_on_one_connection(serve, way):
    server = serve(None if way == "plain" else "127.0.0.1")
    proxy = serve()
    if way == "tunnel":
        proxy.target = server.server_address
        os.environ["https_proxy"] = proxy.url
    async with connection.connect(server.url, 60) as http:
        for size in (WORDS, 2 << 20):
            body = os.urandom(size)
            async with http.stream("POST", server.url, content=body) as response:
                pieces = [piece async for piece in response.aiter_bytes()]
            assert b"".join(pieces) == body
            assert size > WORDS or len(pieces) < 10
    assert len(set(server.clients)) == 1
    assert len(proxy.clients) == (way == "tunnel")


@pytest.mark.parametrize("path", ["/closing", "/closing-politely"])
async def test_a_reply_over_tls_may_end_with_its_connection(serve, path):
    server = serve("127.0.0.1")
    body = os.urandom(200_000)
    async with connection.connect(server.url, 60) as http:
        assert (await http.post(server.url + path, content=body)).content == body


@pytest.mark.parametrize("fault", ["for another address", "not trusted"])
async def test_nothing_is_sent_to_a_server_with_a_wrong_certificate(serve, tmp_path, fault):
    server = serve("127.0.0.2" if fault == "for another address" else "127.0.0.1")
    if fault == "not trusted":
        server_context(tmp_path / "certificate.pem")
    async with connection.connect(server.url, 60) as http:
        with pytest.raises(httpx2.ConnectError, match="certificate verify failed"):
            await http.post(server.url, content=b"secret")
    assert server.clients == []


async def test_a_server_that_is_silent_in_the_handshake_times_out(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        async with connection.connect(url, 60) as http:
            with pytest.raises(httpx2.ConnectTimeout):
                await http.post(url, timeout=0.05)
