"""TLS on a connection to a model. A read decrypts all records that have arrived.

A provider sends each word of a reply in a record of its own, and Trio's `SSLStream` takes a turn of the event loop
for every record. Certificates are checked by the given context, as they are there.
"""

import ssl
from typing import Any

import httpcore2
import trio

_READ_BYTES = 64 << 10
_LARGEST_RECORD = 16 << 10


async def start_tls(
    carrier: httpcore2.AsyncNetworkStream, context: ssl.SSLContext, hostname: str | None, timeout: float | None
) -> httpcore2.AsyncNetworkStream:
    """Return the encrypted stream once the server has proved who it is. If that fails, close the carrier."""
    try:
        stream = _TlsStream(carrier, context, hostname)
        await stream.shake_hands(timeout)
    except BaseException as error:
        with trio.CancelScope(shield=True):
            await carrier.aclose()
        if isinstance(error, httpcore2.TimeoutException):
            raise httpcore2.ConnectTimeout(str(error)) from error
        if isinstance(error, ssl.SSLError | httpcore2.NetworkError):
            raise httpcore2.ConnectError(str(error)) from error
        raise
    return stream


class _TlsStream(httpcore2.AsyncNetworkStream):
    """It is used by one task at a time. As is usual for HTTPS, it may end without TLS's own farewell."""

    def __init__(self, carrier: httpcore2.AsyncNetworkStream, context: ssl.SSLContext, hostname: str | None) -> None:
        self._carrier = carrier
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=hostname)
        self._has_ended = False

    async def shake_hands(self, timeout: float | None) -> None:
        while not self._has_ended:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._exchange(timeout)
            else:
                await self._carrier.write(self._outgoing.read(), timeout)
                return
        raise httpcore2.ReadError("the server closed the connection during the TLS handshake")

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while not (data := self._decrypt(max_bytes)) and not self._has_ended:
            await self._exchange(timeout)
        return data

    def _decrypt(self, max_bytes: int) -> bytes:
        data = bytearray()
        try:
            while len(data) < max_bytes:
                record = self._tls.read(min(max_bytes - len(data), _LARGEST_RECORD))
                if not record:
                    self._has_ended = True
                    break
                data += record
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            raise httpcore2.ReadError(str(error)) from error
        return bytes(data)

    async def _exchange(self, timeout: float | None) -> None:
        """Send what TLS has to say, and wait for more from the server."""
        if self._outgoing.pending:
            await self._carrier.write(self._outgoing.read(), timeout)
        if received := await self._carrier.read(_READ_BYTES, timeout):
            self._incoming.write(received)
        else:
            self._has_ended = True

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if not buffer:
            return
        try:
            self._tls.write(buffer)
        except ssl.SSLError as error:
            raise httpcore2.WriteError(str(error)) from error
        await self._carrier.write(self._outgoing.read(), timeout)

    async def aclose(self) -> None:
        await self._carrier.aclose()

    def get_extra_info(self, info: str) -> Any:
        if info == "ssl_object":
            return self._tls
        if info == "is_readable" and self._has_ended:
            return True  # by which the pool knows a connection that the server has closed
        return self._carrier.get_extra_info(info)
