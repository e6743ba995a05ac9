"""The one way to a model: each try is logged first, and what may pass is tried again."""

import hashlib
import random
from typing import TYPE_CHECKING

import trio
from msgspec.structs import replace

from ramet.supervisor.errors import TaskFailure, Unavailable
from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import ModelCalled, ModelFailed, ModelReplied
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.prices import priced
from ramet.supervisor.models.wire import Client, ModelError, build_request

if TYPE_CHECKING:
    import httpx2

# A provider that is only busy is waited for much longer than one that is failing.
_TRIES_WHEN_LIMITED = 100
_LONGEST_PAUSE = 120


class Gateway:
    def __init__(self, stall: float, retries: int) -> None:
        self._stall = stall
        self._retries = retries
        self._clients: dict[Endpoint, Client] = {}
        # While one is known to be down, each agent tries it just once, so that a large session pauses quickly.
        self._down: set[Endpoint] = set()
        self._connecting = trio.Lock()
        self._http: httpx2.AsyncClient | None = None

    async def ask(self, endpoint: Endpoint, transcript: Transcript) -> ModelReplied:
        """The next reply in the transcript's conversation, which is recorded there."""
        client = await self.client(endpoint)
        request = build_request(transcript.conversation)
        failures = limited = 0
        while True:
            await transcript.record(ModelCalled(hashlib.sha256(request).hexdigest()))
            try:
                reply = await client.reply(request)
            except ModelError as error:
                reason = explain(error, endpoint)
                transcript.append(ModelFailed(reason))
                limited += error.status == 429
                failures += error.status != 429
                if not error.transient and error.status != 402:
                    raise TaskFailure(f"the model call failed: {reason}") from error
                if not error.transient or failures > self._retries or limited >= _TRIES_WHEN_LIMITED:
                    self._down.add(endpoint)
                if endpoint in self._down:
                    raise Unavailable(
                        f"its model is not available: {reason}", lambda: endpoint not in self._down
                    ) from error
                pause = 0.25 * 2 ** min(failures + limited, 7) if error.retry_after is None else error.retry_after
                await trio.sleep(min(pause, _LONGEST_PAUSE) * random.uniform(1, 1.5))
            else:
                self._down.discard(endpoint)
                reply = replace(reply, usage=priced(reply.usage, endpoint))
                transcript.append(reply)
                return reply

    async def client(self, endpoint: Endpoint) -> Client:
        async with self._connecting:
            if endpoint not in self._clients:
                # An SDK takes about a second to import.
                self._clients[endpoint] = await trio.to_thread.run_sync(
                    _connect, endpoint, self._stall, abandon_on_cancel=True
                )
        return self._clients[endpoint]

    def http(self) -> "httpx2.AsyncClient":
        """For passing on the calls of other vendors' agents."""
        import httpx2

        limits, timeout = httpx2.Limits(max_connections=None), httpx2.Timeout(self._stall, connect=30)
        self._http = self._http or httpx2.AsyncClient(timeout=timeout, limits=limits)
        return self._http

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()
        for client in self._clients.values():
            await client.aclose()


def explain(error: ModelError, endpoint: Endpoint) -> str:
    """Some servers quote the key that they refuse."""
    reason = str(error).replace(endpoint.key, "[key]") if len(endpoint.key) >= 8 else str(error)
    if error.status in (401, 403):
        return f"{reason.rstrip('.')}. Check {endpoint.key_variable}."
    if error.status == 404:
        return f"{reason.rstrip('.')}. Check the model's name{' and the base URL' if endpoint.base_url else ''}."
    return (
        f"{reason.rstrip('.')}. Is a server running at {endpoint.base_url}?"
        if error.status is None and endpoint.base_url
        else reason
    )


def _connect(endpoint: Endpoint, stall: float) -> Client:
    priced(Usage(), endpoint)  # loads the price list
    if endpoint.api == "messages":
        from ramet.supervisor.models.messages import MessagesClient

        return MessagesClient(endpoint, stall)
    from ramet.supervisor.models.chat import ChatClient

    return ChatClient(endpoint, stall)
