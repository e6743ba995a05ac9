"""The gateway of one agent: it takes calls with a dummy key, and logs, sends and counts them with the real one."""

import hashlib
import json
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

import h11
import httpx2
import trio

from ramet.supervisor.errors import BadInput, TaskFailure, Unavailable
from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.keys import without_key
from ramet.supervisor.models.budget import Budget, require_steps
from ramet.supervisor.models.gateway import LONGEST_PAUSE, Gateway
from ramet.supervisor.models.limiter import CROWDED
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.providers import Route
from ramet.supervisor.models.restrictions import require_permitted
from ramet.supervisor.models.sizes import BYTES_EACH
from ramet.supervisor.models.usage import Meter
from ramet.supervisor.models.wire import ModelError, broken, json_object, refusal
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.models import facts_of
from ramet.supervisor.text import one_line

_MAX_BODY = 64 << 20
_AT_ONCE = 8
_KEY_HEADERS = (b"authorization", b"x-api-key", b"x-goog-api-key")
_OF_THE_CONNECTION = (
    b"host",
    b"connection",
    b"keep-alive",
    b"content-length",
    b"transfer-encoding",
    b"upgrade",
    b"expect",
)


class _Refused(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.body = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": text}}).encode()


class ModelProxy:
    def __init__(
        self, run: Run, route: Route, models: Gateway, budget: Budget, give_up: Callable[[TaskFailure], None]
    ) -> None:
        """`give_up` is called when the agent should not go on, so that it need not run through its own retries."""
        self.dummy_key = f"ramet-{secrets.token_hex(16)}"
        self.last_error: ModelError | None = None  # unless a later call got through
        self._run = run
        self._route = route
        self._http = models.http()
        self._budget = budget
        self._give_up = give_up
        self._settings = run.journal.state.settings
        self._failures = 0
        self._calls = run.attempt.replies
        self._limiter = models.limiter(route.url)
        self._at_once = trio.CapacityLimiter(_AT_ONCE)

    async def serve(self, stream: trio.SocketStream) -> None:
        """One request a connection."""
        wire = h11.Connection(h11.SERVER)
        with suppress(h11.ProtocolError):
            try:
                async with self._at_once:
                    await self._pass_on(stream, wire, *await self._read(stream, wire))
            except _Refused as refused:
                await _begin(stream, wire, refused.status, [(b"content-type", b"application/json")])
                await _send(stream, wire, h11.Data(refused.body))
                await _send(stream, wire, h11.EndOfMessage())

    async def _read(self, stream: trio.SocketStream, wire: h11.Connection) -> tuple[h11.Request, bytes]:
        request, body = None, bytearray()
        while not isinstance(event := wire.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                wire.receive_data(await stream.receive_some())
            elif isinstance(event, h11.Request):
                request = event
            elif not isinstance(event, h11.Data):
                raise trio.BrokenResourceError
            elif len(body) > _MAX_BODY:
                raise _Refused(413, "The request is too large.")
            else:
                body += event.data
        assert request
        # Where the loopback is not private, other programs can reach this port too.
        given = (value.removeprefix(b"Bearer ") for name, value in request.headers if name in _KEY_HEADERS)
        if not any(secrets.compare_digest(key, self.dummy_key.encode()) for key in given):
            raise _Refused(401, "This is not the key that Ramet gave this agent.")
        return request, bytes(body)

    async def _pass_on(
        self, stream: trio.SocketStream, wire: h11.Connection, request: h11.Request, body: bytes
    ) -> None:
        route, method, target = self._route, request.method.decode(), request.target.decode("latin-1")
        line = f"{method} {target.partition('?')[0]}"
        if call := route.api.calls.fullmatch(line):
            model = one_line(
                call.groupdict().get("model") or str((json_object(body.decode(errors="replace")) or {}).get("model"))
            )
            async with AsyncExitStack() as held:
                await self._make_room(held, model, len(body))
                await self._run.transcript.record(t.ModelRelayed(model, hashlib.sha256(body).hexdigest()))
                await self._forward(stream, wire, request, body, model)
        elif route.api.free.fullmatch(line):
            await self._forward(stream, wire, request, body, None)
        else:
            raise _Refused(404, "Ramet's gateway passes on model calls only.")

    async def _forward(
        self, stream: trio.SocketStream, wire: h11.Connection, request: h11.Request, body: bytes, model: str | None
    ) -> None:
        route, method, target = self._route, request.method.decode(), request.target.decode("latin-1")
        dropped = (*_OF_THE_CONNECTION, *_KEY_HEADERS, b"accept-encoding")
        headers = [(name, value) for name, value in request.headers if name not in dropped]
        headers += [(name.encode(), value.encode()) for name, value in route.login.items()]
        url, meter = route.url + target.removeprefix(route.api.prefix), None
        try:
            async with self._http.stream(method, url, headers=headers, content=body) as reply:
                unshown = (*_OF_THE_CONNECTION, b"content-encoding", b"set-cookie")
                shown = [(name, value) for name, value in reply.headers.raw if name.lower() not in unshown]
                if not reply.is_success:
                    text = without_key((await reply.aread()).decode(errors="replace"), route.key)
                    if model:
                        self._note(refusal(reply.status_code, reply.headers, json_object(text) or text))
                    await _begin(stream, wire, reply.status_code, shown)
                    await _send(stream, wire, h11.Data(text.encode()))
                else:
                    meter = Meter(streamed="event-stream" in reply.headers.get("content-type", ""))
                    await _begin(stream, wire, reply.status_code, shown)
                    async for data in reply.aiter_bytes():
                        meter.feed(data)
                        await _send(stream, wire, h11.Data(data))
                    if model:
                        self.last_error, self._failures = None, 0
                        self._limiter.served()
            await _send(stream, wire, h11.EndOfMessage())
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if model:
                self._note(broken(error))
            if wire.our_state is h11.SEND_RESPONSE:
                raise _Refused(502, f"Ramet's gateway could not reach the provider: {broken(error)}") from None
        finally:
            if model and meter:
                self._run.journal.append(self._pricing(model).bill(self._run.attempt.number, meter.usage()))
            elif model:
                self._calls -= 1

    def _name(self, model: str) -> str:
        return model if self._route.own_server else f"{self._route.api.name}/{model}"

    def _pricing(self, model: str) -> Pricing:
        vendor = None if self._route.own_server else self._route.api.name
        return Pricing(model, vendor, self._route.url, facts_of(self._name(model), self._settings.models))

    async def _make_room(self, held: AsyncExitStack, model: str, size: int) -> None:
        """Under the same restrictions, budget and limiter as the built-in agent's calls."""
        try:
            require_permitted(self._settings, self._name(model), ())
        except BadInput as error:
            self._run.transcript.append(t.ModelFailed(str(error)))
            raise _Refused(400, str(error)) from None
        worst = self._pricing(model).bill(0, e.Usage(size // BYTES_EACH, self._settings.max_reply_tokens))
        try:
            await held.enter_async_context(self._budget.reserve(self._run.attempt.task, worst))
            await held.enter_async_context(self._limiter.turn())
            require_steps(self._run.journal.state, self._calls)
        except TaskFailure as trouble:
            self._give_up(trouble)
            raise _Refused(400, "This agent has made all the calls that Ramet allows it.") from None
        self._calls += 1

    def _note(self, error: ModelError) -> None:
        self._run.transcript.append(t.ModelFailed(str(error)))
        self.last_error = error
        if error.status in CROWDED:
            self._limiter.refused(min(error.retry_after or 0, LONGEST_PAUSE))
        self._failures += error.transient and error.status != 429
        if error.status == 401:
            self._give_up(TaskFailure(f"the model call failed: {str(error).rstrip('.')}. Check {self._route.source}."))
        elif error.status == 402 or self._failures > self._settings.model_retries:
            self._give_up(Unavailable(f"its model is not available: {error}"))


async def _begin(
    stream: trio.SocketStream, wire: h11.Connection, status: int, headers: list[tuple[bytes, bytes]]
) -> None:
    await _send(stream, wire, h11.Response(status_code=status, headers=[*headers, (b"connection", b"close")]))


async def _send(stream: trio.SocketStream, wire: h11.Connection, event: h11.Event) -> None:
    await stream.send_all(wire.send(event) or b"")
