"""The one way to a model: each try is logged first, and what may pass is tried again."""

import dataclasses
import hashlib
import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import trio
from msgspec.structs import replace

from ramet.supervisor.errors import TaskFailure, Unavailable
from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.keys import without_key
from ramet.supervisor.log.transcript import ModelCalled, ModelFailed, ModelReplied
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.limiter import CROWDED, Limiter
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.sizes import size_of, tokens_in
from ramet.supervisor.models.wire import TOO_LONG, Client, ModelError, Progress, build_request
from ramet.supervisor.text import span

if TYPE_CHECKING:
    import httpx2

# A provider that is only busy is waited for much longer than one that is failing.
_TRIES_WHEN_LIMITED = 100
LONGEST_PAUSE = 900
_HEAD_START = 5  # seconds at most for which siblings wait for the first of them
_CACHE_SECONDS = 240


class TooLong(TaskFailure):
    """The conversation does not fit into the model's context."""


@dataclasses.dataclass
class Caller:
    """How an agent follows its call."""

    held_up: Callable[[str | None], None] = lambda _: None  # by what, or None once it goes on
    wasted: Callable[[Usage], None] = lambda _: None  # on a reply that broke off
    may_call: Callable[[], None] = lambda: None  # raises before a try for which the budget has run out meanwhile
    progress: Progress = dataclasses.field(default_factory=Progress)


class Gateway:
    def __init__(self, stall: float, retries: int) -> None:
        self._stall = stall
        self._retries = retries
        self._clients: dict[Endpoint, Client] = {}
        self._limiters: dict[str, Limiter] = defaultdict(Limiter)
        self._prefixes: dict[object, tuple[trio.Event, float]] = {}
        # While one is known to be down, each agent tries it just once, so that a large session pauses quickly.
        self._down: set[Endpoint] = set()
        self._chat_only: set[Endpoint] = set()
        self._connecting = trio.Lock()
        self._http: httpx2.AsyncClient | None = None

    def limiter(self, url: str) -> Limiter:
        return self._limiters[urlsplit(url).netloc]

    async def ask(self, endpoint: Endpoint, transcript: Transcript, caller: Caller | None = None) -> ModelReplied:
        """The next reply in the transcript's conversation, which is recorded there."""
        caller = caller or Caller()
        await self.client(endpoint)
        cached = await self._let_the_first_go_ahead(endpoint, transcript, caller)
        try:
            return await self._persist(endpoint, transcript, caller, cached)
        finally:
            cached.set()

    async def _let_the_first_go_ahead(self, endpoint: Endpoint, transcript: Transcript, caller: Caller) -> trio.Event:
        """A prefix is in the provider's cache only once a reply to it has begun. Returns the event that says so."""
        start, now = transcript.conversation.start, trio.current_time()
        assert start
        prefix = (endpoint, start.system, *(tool.name for tool in start.tools))
        cached, used = self._prefixes.get(prefix, (None, 0))
        if cached is None or now - used > _CACHE_SECONDS:
            self._prefixes[prefix] = (cached := trio.Event()), now
            return cached
        self._prefixes[prefix] = cached, now
        if not cached.is_set():
            caller.held_up("a sibling to fill the prompt cache")
            with trio.move_on_after(_HEAD_START):
                await cached.wait()
            cached.set()
        return cached

    async def _persist(
        self, wanted: Endpoint, transcript: Transcript, caller: Caller, begun: trio.Event
    ) -> ModelReplied:
        failures = limited = 0
        while True:
            endpoint = self._spoken(wanted, transcript)
            caller.progress = Progress(begun)
            backoff = 0.25 * 2 ** min(failures + limited + 1, 7) * random.uniform(1, 1.5)
            try:
                reply = await self._try(endpoint, transcript, caller, backoff)
            except ModelError as error:
                if lacks_responses(error, endpoint):
                    self._chat_only.add(wanted)
                    continue
                limited += error.status == 429
                failures += error.status != 429
                self._judge(error, wanted, failures > self._retries or limited >= _TRIES_WHEN_LIMITED)
                if error.status not in CROWDED:
                    await trio.sleep(backoff if error.retry_after is None else error.retry_after)
            else:
                self._down.discard(wanted)
                return reply

    def _spoken(self, endpoint: Endpoint, transcript: Transcript) -> Endpoint:
        if endpoint not in self._chat_only:
            return endpoint
        if (start := transcript.conversation.start) and start.api != "chat":
            transcript.append(replace(start, api="chat"))
        return dataclasses.replace(endpoint, api="chat")

    async def _try(self, endpoint: Endpoint, transcript: Transcript, caller: Caller, backoff: float) -> ModelReplied:
        client, limiter = await self.client(endpoint), self.limiter(endpoint.url)
        async with AsyncExitStack() as stack:
            caller.held_up("its turn at the provider")
            await stack.enter_async_context(limiter.turn())
            caller.held_up(None)
            caller.may_call()
            request = build_request(transcript.conversation)
            await transcript.record(ModelCalled(hashlib.sha256(request).hexdigest()))
            try:
                reply = await client.reply(request, caller.progress)
            except BaseException as error:
                if caller.progress.usage != Usage():
                    caller.wasted(caller.progress.usage)
                if isinstance(error, ModelError):
                    transcript.append(ModelFailed(explain(error, endpoint)))
                    if error.status in CROWDED and (error.retry_after or 0) <= LONGEST_PAUSE:
                        limiter.refused(backoff if error.retry_after is None else error.retry_after)
                raise
            limiter.served()
            # A server that counts nothing would escape every budget.
            usage = reply.usage if reply.usage != Usage() else Usage(size_of(transcript.conversation), tokens_in(reply))
            transcript.append(reply := replace(reply, usage=Pricing.of(endpoint).priced(usage)))
        return reply

    def _judge(self, error: ModelError, endpoint: Endpoint, tired: bool) -> None:
        """Raises, unless the call should be tried again."""
        reason = explain(error, endpoint)
        if not error.transient and error.status != 402:
            raise (TooLong if error.status == TOO_LONG else TaskFailure)(f"the model call failed: {reason}") from error
        if distant := (error.retry_after or 0) > LONGEST_PAUSE:
            reason += f" It asks for a wait of {span(error.retry_after or 0)}."
        if not error.transient or tired or distant:
            self._down.add(endpoint)
        if endpoint in self._down:
            raise Unavailable(f"its model is not available: {reason}", lambda: endpoint not in self._down) from error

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


def lacks_responses(error: ModelError, endpoint: Endpoint) -> bool:
    """A proxy in front of OpenAI may know only Chat Completions."""
    return error.status in (404, 405, 501) and endpoint.api == "responses" and bool(endpoint.proxy)


def explain(error: ModelError, endpoint: Endpoint) -> str:
    reason = without_key(str(error), endpoint.key)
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
    Pricing.of(endpoint).priced(Usage())  # loads the price list
    if endpoint.api == "messages":
        from ramet.supervisor.models.messages import MessagesClient

        return MessagesClient(endpoint, stall)
    if endpoint.api == "responses":
        from ramet.supervisor.models.responses import ResponsesClient

        return ResponsesClient(endpoint, stall)
    from ramet.supervisor.models.chat import ChatClient

    return ChatClient(endpoint, stall)
