"""How the proxy reads a request. Everything is in memory, and no connection is made."""

import subprocess
import sys

import pytest
import trio.testing

from ramet.supervisor.worktrees.network.proxy import PlainHead, ProxyError, read_request


async def parse(data, piece_size=1 << 16):
    pieces = [data[start : start + piece_size] for start in range(0, len(data), piece_size)]

    async def deliver():
        if pieces:
            stream.put_data(pieces.pop(0))
        else:
            stream.put_eof()

    stream = trio.testing.MemoryReceiveStream(deliver)
    return await read_request(stream)


@pytest.mark.parametrize(
    ("head", "authority"),
    [
        (b"CONNECT site.invalid:8443 HTTP/1.1\r\nHost: other.invalid", "site.invalid:8443"),
        (b"CONNECT site.invalid:22 HTTP/1.1", "site.invalid:22"),
        (b"CONNECT Site.Invalid. HTTP/1.0", "site.invalid:443"),
        (b"CONNECT [::1]:8000 HTTP/1.1", "[::1]:8000"),
    ],
)
async def test_a_tunnel_goes_to_its_target_with_or_without_a_host_header(head, authority):
    request = await parse(head + b"\r\n\r\n\x16\x03early")
    assert request.authority == authority
    assert request.head is None
    assert request.early_data == b"\x16\x03early"


@pytest.mark.parametrize("piece_size", [1, 7, 1000])
async def test_a_plain_request_loses_the_headers_that_were_for_the_proxy(piece_size):
    request = await parse(
        b"GET http://site.invalid:81/a?b HTTP/1.1\r\nHost: other.invalid\r\nX-Mixed-Case: Kept\r\n"
        b"Proxy-Authorization: Basic eA==\r\nPROXY-CONNECTION: keep-alive\r\nConnection: keep-alive\r\n"
        b"Keep-Alive: 5\r\n\r\n",
        piece_size,
    )
    headers = b"Host: site.invalid:81\r\nX-Mixed-Case: Kept\r\nConnection: close\r\n"
    assert request.authority == "site.invalid:81"
    assert request.head == PlainHead(method="GET", path="/a?b", version="HTTP/1.1", headers=headers)


@pytest.mark.parametrize(
    ("given", "forwarded"),
    [
        (b"", b"/"),
        (b"?q=1", b"/?q=1"),
        (b"//twice", b"//twice"),
        (b"/a%20b%zz%C3", b"/a%20b%zz%C3"),
        ("/?q=voil\xe0".encode(), "/?q=voil\xe0".encode()),
    ],
)
async def test_the_path_and_the_version_are_forwarded_as_they_came(given, forwarded):
    request = await parse(b"GET http://site.invalid" + given + b" HTTP/1.0\r\n\r\n")
    assert request.port == 80
    assert request.head.path.encode("latin-1") == forwarded
    assert request.head.version == "HTTP/1.0"


async def test_a_body_is_passed_on_unparsed():
    body = b"2\r\nhi\r\n0\r\n\r\n"
    request = await parse(b"POST http://site.invalid/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + body)
    assert b"Transfer-Encoding: chunked\r\n" in request.head.headers
    assert request.early_data == body


@pytest.mark.parametrize(
    "head",
    [
        b"nonsense",
        b"",
        b"GET /path HTTP/1.1\r\nHost: site.invalid",
        b"GET https://site.invalid/ HTTP/1.1",
        b"get http://site.invalid/ HTTP/1.1",
        b"GET http://site.invalid/ HTTP/2.0",
        b"GET http://user@site.invalid/ HTTP/1.1",
        b"GET http://site%2einvalid/ HTTP/1.1",
        b"GET http://caf\xc3\xa9.invalid/ HTTP/1.1",
        b"GET http://site.invalid/ HTTP/1.1\r\nno colon",
        b"POST http://site.invalid/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
        b"CONNECT site.invalid:65536 HTTP/1.1",
        b"CONNECT :443 HTTP/1.1",
        b"CONNECT " + b"a" * 254 + b" HTTP/1.1",
    ],
)
async def test_anything_else_is_a_bad_request(head):
    with pytest.raises(ProxyError, match="takes CONNECT") as raised:
        await parse(head + b"\r\n\r\n")
    assert raised.value.response.startswith(b"HTTP/1.1 400 Bad Request\r\n")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"CONNECT site.inv",
        b"CONNECT site.invalid:443 HTTP/1.1\r\n",
        b"GET http://site.invalid/" + b"a" * 200_000 + b" HTTP/1.1\r\n\r\n",
        b"GET http://site.invalid/ HTTP/1.1\r\nLong: " + b"a" * 200_000 + b"\r\n\r\n",
    ],
    ids=["empty", "part of a line", "no blank line", "long address", "long header"],
)
async def test_a_head_must_end_and_be_short(data):
    with pytest.raises(ProxyError, match="too long, or is cut short"):
        await parse(data)


def test_h11_is_not_imported_before_the_first_request():
    program = "import sys, ramet.supervisor.worktrees.network.egress; print('h11' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
