"""The HTTP client behind every model call. Whatever is read through it has a bound in bytes and in time."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import trio

from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.models.provider_errors import IN_STREAM
from ramet.supervisor.models.wire import ModelError
from ramet.supervisor.text import size, span

MAX_REPLY_BYTES = 64 << 20
_MAX_ERROR_BYTES = 1 << 20
_TIMEOUTS_FOR_A_REPLY = 24  # a whole reply may take this many times `model_timeout`
_CONNECT_SECONDS = 30
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
_SENT_AT = "ramet_sent_at"
# What the library raises for a proxy whose scheme or address it cannot use.
_UNUSABLE_PROXY = (ImportError, ValueError, httpx2.InvalidURL)
_UNUSABLE_CERTIFICATES = (FileNotFoundError, IsADirectoryError, PermissionError, ssl.SSLError)


def connect(url: str, stall: float, *, follow_redirects: bool = False) -> httpx2.AsyncClient:
    """Return a client for calls to `url`. Raise Unavailable if their proxy or the certificates cannot be used."""
    try:
        client = _with_proxies(url, stall)
    except _UNUSABLE_CERTIFICATES as error:
        certificates = os.environ.get("SSL_CERT_FILE")
        if not certificates:
            raise
        raise Unavailable(
            f"SSL_CERT_FILE names {certificates}, from which no certificates can be read. Correct it, or unset it.",
            cause=Cause.SETUP,
        ) from error
    client.follow_redirects = follow_redirects
    return client


def _with_proxies(url: str, stall: float) -> "_Client":
    try:
        return _Client(stall)
    except _UNUSABLE_PROXY:
        # The library sets up every proxy that the environment names, even one that these calls would not pass.
        return _with_own_proxy_only(url, stall)


def _with_own_proxy_only(url: str, stall: float) -> "_Client":
    address = urlsplit(url)
    proxies = getproxies()
    scheme = address.scheme if proxies.get(address.scheme) else "all"
    proxy = None if proxy_bypass(address.netloc.rpartition("@")[2]) else proxies.get(scheme)
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        return _Client(stall, httpx2.AsyncHTTPTransport(proxy=proxy, limits=_LIMITS))
    except _UNUSABLE_PROXY:
        raise Unavailable(
            f"its model cannot be reached through the proxy in {scheme}_proxy. "
            f"Set {address.scheme}_proxy to an http:// or https:// proxy, or add {address.hostname} to no_proxy.",
            cause=Cause.SETUP,
        ) from None


class _Client(httpx2.AsyncClient):
    """It times replies itself, since the library's timeout would not stop a server that sends a byte now and then."""

    def __init__(self, stall: float, transport: httpx2.AsyncBaseTransport | None = None) -> None:
        super().__init__(
            timeout=httpx2.Timeout(stall, connect=_CONNECT_SECONDS, read=None),
            limits=_LIMITS,
            transport=transport,
            event_hooks={"response": [self._bound]},
        )
        self._stall = stall

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        request.extensions[_SENT_AT] = trio.current_time()
        with trio.move_on_after(self._stall):
            return await super().send(request, **options)
        raise httpx2.ReadTimeout(f"no reply began within {span(self._stall)}", request=request)

    async def _bound(self, response: httpx2.Response) -> None:
        # The body is unpacked before it is counted, or a small one could grow without bound.
        source = httpx2.Response(
            response.status_code, headers=response.headers.raw, stream=response.stream, request=response.request
        )
        response.headers.pop("content-encoding", None)
        response.stream = _Body(source, response.request.extensions[_SENT_AT], self._stall)


class _Body(httpx2.AsyncByteStream):
    """A reply's body, up to its bounds. That of an error just ends there, since its status says the most.

    Any byte ends a silence, so a model that sends only keep-alives may think for as long as a whole reply may take.
    """

    def __init__(self, source: httpx2.Response, sent_at: float, stall: float) -> None:
        self._source = source
        self._most_bytes = MAX_REPLY_BYTES if source.is_success else _MAX_ERROR_BYTES
        self._seconds = stall * _TIMEOUTS_FOR_A_REPLY if source.is_success else stall
        self._deadline = sent_at + self._seconds
        self._stall = stall

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received = 0
        async with aclosing(self._source.aiter_bytes()) as pieces:
            while received <= self._most_bytes:
                silent_at = trio.current_time() + self._stall
                with trio.move_on_at(min(silent_at, self._deadline)) as waiting:
                    piece = await anext(pieces, None)
                if waiting.cancelled_caught and silent_at < self._deadline:
                    raise ModelError(f"the stream stalled for {span(self._stall)}", transient=True, status=IN_STREAM)
                if waiting.cancelled_caught:
                    break
                if piece is None:
                    return
                received += len(piece)
                yield piece
        if not self._source.is_success:
            return
        if received > self._most_bytes:
            raise ModelError(
                f"the reply did not end within {size(self._most_bytes)}", transient=False, status=IN_STREAM
            )
        reason = f"the reply did not end within {span(self._seconds)}. A longer model_timeout allows more."
        raise ModelError(reason, transient=True, status=IN_STREAM)

    async def aclose(self) -> None:
        await self._source.aclose()
