"""Sending a call to Anthropic's API or to one of OpenAI's, and following the stream of its reply."""

from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx2
import trio

from ramet.supervisor.models import addresses, aws, envelopes, provider_errors, wire
from ramet.supervisor.models.connection import connect
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.json_text import decode, json_value
from ramet.supervisor.models.providers import ANTHROPIC, BEDROCK, OPENAI
from ramet.supervisor.models.server_events import Decoder, EventDecoder
from ramet.supervisor.models.sign_in import SignIn

_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "ramet"}
_KEEP_ALIVES = {name.encode() for name in wire.KEEP_ALIVES}
_LAST_EVENT = b"[DONE]"
# A connection can be used again only if its body is read to the end, so that is waited for this long.
_SECONDS_AFTER_LAST_EVENT = 0.1
# A stream that breaks off this far into an event has carried more than keep-alives.
_LONG_EVENT_BYTES = 256 << 10
_CONNECTION_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError)
# What an event of an unexpected shape leads to.
_NONSENSE = (ValueError, TypeError, AttributeError, KeyError, RecursionError)

AddEvent = Callable[[dict[str, Any]], None]


class StreamingClient:
    """The base of the clients for Messages, Chat Completions and Responses."""

    def __init__(self, endpoint: Endpoint, stall: float) -> None:
        self._endpoint = endpoint
        self._sign_in = SignIn(endpoint) if endpoint.signs_in else None
        self._http = connect(endpoint.url, stall, follow_redirects=endpoint.provider in (None, ANTHROPIC, OPENAI))

    async def _stream(self, request: bytes, progress: wire.Progress, add: AddEvent) -> None:
        """Send the request once, and pass each event of its reply to `add`. Raise ModelError if that fails."""
        try:
            response = await self._http.send(await self._prepare(request), stream=True)
            async with aclosing(response):
                await _require_stream(response)
                decoder = aws.FrameDecoder() if self._endpoint.uses_invoke_model else EventDecoder()
                await _follow(response, decoder, progress, add)
        except httpx2.TimeoutException as error:
            raise provider_errors.broken(error, "Request timed out.") from error
        except _CONNECTION_ERRORS as error:
            raise provider_errors.broken(error, "Connection error.") from error
        except _NONSENSE as error:
            raise provider_errors.broken(error) from error

    async def _prepare(self, request: bytes) -> httpx2.Request:
        endpoint = self._endpoint
        signed_in = await self._sign_in.fresh() if self._sign_in else None
        envelope = envelopes.wrap(endpoint, request, signed_in)
        prepared = self._http.build_request(
            "POST",
            addresses.joined(endpoint.url, envelope.path),
            headers=_HEADERS | envelope.headers,
            content=envelope.body,
        )
        if signed_in and endpoint.provider is BEDROCK:
            aws.sign(prepared, endpoint.location, signed_in)
        return prepared

    async def aclose(self) -> None:
        await self._http.aclose()


async def _require_stream(response: httpx2.Response) -> None:
    """Raise the error that the server has sent in place of a stream. Some send it with the status of a success."""
    if not response.is_success:
        text = ""
        with suppress(*_CONNECTION_ERRORS):  # since the status says the most
            await response.aread()
            text = response.text.strip()
        raise provider_errors.refusal(response.status_code, response.headers, json_value(text))
    if response.headers.get("content-type", "").startswith("application/json"):
        body = json_value((await response.aread()).decode(errors="replace"))
        if not isinstance(body, str):  # or else it is a stream with the wrong label
            raise provider_errors.refusal(provider_errors.IN_STREAM, response.headers, body)


async def _follow(response: httpx2.Response, decoder: Decoder, progress: wire.Progress, add: AddEvent) -> None:
    """Pass each event of the stream to `add`. The connection bounds the wait."""
    unfinished_bytes = 0
    try:
        async with aclosing(response.aiter_bytes()) as pieces:
            async for piece in pieces:
                unfinished_bytes += len(piece)
                for name, data in decoder.feed(piece):
                    if data.startswith(_LAST_EVENT):
                        unfinished_bytes = 0
                        with trio.move_on_after(_SECONDS_AFTER_LAST_EVENT), suppress(*_CONNECTION_ERRORS):
                            async for _ in pieces:
                                await trio.lowlevel.checkpoint()
                        return
                    if event := _read_event(name, data):
                        unfinished_bytes = 0
                        add(event)
    finally:
        if unfinished_bytes > _LONG_EVENT_BYTES:
            progress.begin()
            progress.output_bytes += unfinished_bytes


def _read_event(name: bytes, data: bytes) -> Any:
    """Return the event's fields, or None for a keep-alive. Raise the error that it tells of."""
    data = data.strip()
    if name in _KEEP_ALIVES or data in _KEEP_ALIVES:
        return None
    if name == b"error":
        event = json_value(data.decode(errors="replace"))
        if not isinstance(event, dict):
            raise provider_errors.refusal(provider_errors.IN_STREAM, {}, event)
        event.setdefault("type", "error")
    elif data:
        event = decode(data)
    else:
        return None
    if event.get("error"):
        raise provider_errors.refusal(provider_errors.IN_STREAM, {}, event["error"])
    return event
