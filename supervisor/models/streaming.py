"""Sending a call to Anthropic's API or to one of OpenAI's, and following the stream of its reply."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any, cast

import httpx2
import trio

from ramet.supervisor.models import addresses, aws, diagnosis, envelopes, provider_errors, wire
from ramet.supervisor.models.connection import connect
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.json_text import decode, json_value
from ramet.supervisor.models.providers import ANTHROPIC, BEDROCK, OPENAI
from ramet.supervisor.models.sign_in import SignIn

_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "ramet"}
_LAST_EVENT = "[DONE]"
# A connection can be used again only if its body is read to the end, so that is waited for this long.
_SECONDS_AFTER_LAST_EVENT = 0.1
# A stream that breaks off this far into an event has carried more than keep-alives.
_LONG_EVENT_BYTES = 256 << 10
_CONNECTION_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError)
# What an event of an unexpected shape leads to.
_NONSENSE = (ValueError, TypeError, AttributeError, KeyError, RecursionError)

Events = AsyncGenerator[httpx2.ServerSentEvent, None]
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
                read_events = aws.events_of if self._endpoint.uses_invoke_model else _server_sent_events
                await _follow(response, read_events(response), progress, add)
        except wire.ModelError as error:
            if self._sign_in and diagnosis.refuses_credentials(error):
                raise self._sign_in.refused(error) from error
            raise
        except httpx2.TimeoutException as error:
            raise provider_errors.broken(error, "Request timed out") from error
        except _CONNECTION_ERRORS as error:
            raise provider_errors.broken(error, "Connection error") from error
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


def _server_sent_events(response: httpx2.Response) -> Events:
    response.headers["content-type"] = "text/event-stream"  # the library insists, and some servers mislabel it
    return cast(Events, aiter(httpx2.EventSource(response, max_event_size=None)))


async def _follow(response: httpx2.Response, events: Events, progress: wire.Progress, add: AddEvent) -> None:
    """Pass each event of the stream to `add`. The connection bounds the wait and the size."""
    counted_bytes = 0
    try:
        async with aclosing(events):
            async for sent in events:
                if sent.data.startswith(_LAST_EVENT):
                    with trio.move_on_after(_SECONDS_AFTER_LAST_EVENT), suppress(*_CONNECTION_ERRORS):
                        async for _ in events:
                            await trio.lowlevel.checkpoint()
                    counted_bytes = response.num_bytes_downloaded
                    return
                if event := _read_event(sent.event, sent.data):
                    counted_bytes = response.num_bytes_downloaded
                    add(event)
    finally:
        unfinished_bytes = response.num_bytes_downloaded - counted_bytes
        if unfinished_bytes > _LONG_EVENT_BYTES:
            progress.begin()
            progress.output_bytes += unfinished_bytes


def _read_event(name: str, data: str) -> Any:
    """Return the event's fields, or None for a keep-alive. Raise the error that it tells of."""
    data = data.strip()
    if name in wire.KEEP_ALIVES or data in wire.KEEP_ALIVES:
        return None
    if name == "error":
        event = json_value(data)
        if not isinstance(event, dict):
            raise provider_errors.refusal(provider_errors.IN_STREAM, {}, event)
        event.setdefault("type", "error")
    elif data:
        event = decode(data.encode())
    else:
        return None
    if event.get("error"):
        raise provider_errors.refusal(provider_errors.IN_STREAM, {}, event["error"])
    return event
