"""The session's connections to models, and the built-in agent's way of asking one.

Each try at a call is metered and logged before it is sent. A failure that may pass is tried again after a pause.
When the tries run out, the endpoint is taken to be down, and the task pauses instead of failing.
"""

import hashlib
import random
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import trio
from msgspec import Struct, field
from msgspec.structs import replace

from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import Cause, TaskFailure, Unavailable
from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelCalled, ModelFailed, ModelReplied
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.models import effort
from ramet.supervisor.models.calls import with_distinct_ids
from ramet.supervisor.models.diagnosis import explain, lacks_responses, refuses_effort
from ramet.supervisor.models.endings import judge, shows_full_context
from ramet.supervisor.models.endpoint import Endpoint
from ramet.supervisor.models.head_start import HeadStarts
from ramet.supervisor.models.history import sends_reasoning
from ramet.supervisor.models.limiter import Limiter
from ramet.supervisor.models.metering import HeldUp, Meter, MeteredCall, ignore_waits
from ramet.supervisor.models.prices import Pricing
from ramet.supervisor.models.provider_errors import CROWDED, OUT_OF_CREDIT, RATE_LIMITED, TOO_LONG
from ramet.supervisor.models.providers import provider_named
from ramet.supervisor.models.sizes import BYTES_PER_TOKEN, size_of, tokens_in
from ramet.supervisor.models.tool_limit import require_within_limit
from ramet.supervisor.models.wire import REVISION, Client, ModelError, Progress, Received, build_request
from ramet.supervisor.text import span

if TYPE_CHECKING:
    import httpx2

# A provider that is only busy is waited for much longer than one that is failing.
_TRIES_WHEN_LIMITED = 100
# A request that is larger than the limit for a minute may still pass, since cached tokens need not count.
_TRIES_WHEN_OVER_THE_LIMIT = 5
LONGEST_PAUSE = 900


class TooLong(TaskFailure):
    """The conversation does not fit into the model's context, or into the tokens that it may be sent in a minute."""

    def __init__(self, reason: str, tokens_a_minute: int | None = None) -> None:
        super().__init__(reason, cause=Cause.MODEL)
        self.tokens_a_minute = tokens_a_minute


class Caller(Struct):
    """How an agent follows its call."""

    held_up: HeldUp = ignore_waits
    progress: Progress = field(default_factory=Progress)  # of the latest try


class Gateway:
    """Holds what all agents share of each provider: its client, its limiter, and whether it is down."""

    def __init__(self, stall: float, retries: int) -> None:
        self._stall = stall
        self._retries = retries
        self._clients: dict[Endpoint, Client] = {}
        self._limiters: dict[str, Limiter] = defaultdict(Limiter)
        self._head_starts = HeadStarts()
        # While one is known to be down, each agent tries it just once, so that a large session pauses quickly.
        self._down: set[Endpoint] = set()
        self._chat_only: set[Endpoint] = set()
        self._priced: set[Endpoint] = set()
        self._refused_efforts: set[tuple[Endpoint, str]] = set()
        self._connecting = trio.Lock()
        self._http: dict[str, httpx2.AsyncClient] = {}

    def limiter(self, url: str) -> Limiter:
        """Return the limiter of the host in `url`."""
        return self._limiters[urlsplit(url).netloc]

    async def ask(
        self, endpoint: Endpoint, transcript: Transcript, meter: Meter, caller: Caller | None = None
    ) -> ModelReplied:
        """Return the next reply in the transcript's conversation, which is recorded there."""
        caller = caller or Caller()
        await self.client(endpoint)
        cached = await self._head_starts.take_turn(endpoint, transcript.conversation, caller.held_up)
        try:
            async with background(self._load_price, endpoint, cached):
                return await self._ask_with_retries(endpoint, transcript, meter, caller, cached)
        finally:
            cached.set()

    async def _load_price(self, endpoint: Endpoint, reply_begun: trio.Event) -> None:
        """Load the price list while the model writes its first reply. Sooner, that would hold up the request."""
        if endpoint not in self._priced:
            await reply_begun.wait()
            self._priced.add(endpoint)
            await trio.to_thread.run_sync(Pricing.of(endpoint).priced, Usage(), abandon_on_cancel=True)

    async def _ask_with_retries(
        self, wanted: Endpoint, transcript: Transcript, meter: Meter, caller: Caller, cached: trio.Event
    ) -> ModelReplied:
        failures = 0
        rate_limits = 0
        while True:
            endpoint = self._with_working_api(wanted, transcript)
            assert transcript.conversation.start
            require_within_limit(transcript.conversation.start, endpoint)
            asked_effort = self._use_working_effort(wanted, transcript)
            caller.progress = Progress(cached, reports_cost=_reports_cost(transcript.conversation))
            backoff = _backoff(failures + rate_limits)
            had_reasoning = sends_reasoning(transcript.conversation)
            try:
                reply = await self._try(endpoint, transcript, meter, caller, backoff)
            except ModelError as error:
                if lacks_responses(error, endpoint):
                    self._chat_only.add(wanted)
                    continue
                if error.reasoning_refused and had_reasoning:
                    _use_latest_revision(transcript)  # which leaves out what the logged failure has marked
                    continue
                if asked_effort and refuses_effort(error):
                    self._refused_efforts.add((wanted, asked_effort))
                    continue
                if error.status == RATE_LIMITED:
                    rate_limits += 1
                    _raise_if_never_admitted(error, endpoint, transcript.conversation, rate_limits)
                else:
                    failures += 1
                out_of_tries = failures > self._retries or rate_limits >= _TRIES_WHEN_LIMITED or error.is_daily_limit
                self._raise_unless_worth_retrying(error, wanted, out_of_tries=out_of_tries)
                if error.status not in CROWDED:  # for which the limiter makes everybody wait
                    await trio.sleep(_pause(error, backoff))
            else:
                self._down.discard(wanted)
                return reply

    def working_effort(self, endpoint: Endpoint, wanted: str | None) -> str | None:
        """Return the nearest effort to `wanted` that the model has not refused."""
        while wanted and (endpoint, wanted) in self._refused_efforts:
            wanted = effort.next_to_try(wanted)
        return wanted

    def _use_working_effort(self, endpoint: Endpoint, transcript: Transcript) -> str | None:
        """Log a lower effort, or none, if the model has refused the conversation's. Return the one that now holds."""
        start = transcript.conversation.start
        assert start
        working = self.working_effort(endpoint, start.effort)
        if working != start.effort:
            transcript.append(replace(start, effort=working))
        return working

    def _with_working_api(self, endpoint: Endpoint, transcript: Transcript) -> Endpoint:
        """Return the endpoint, turned to Chat Completions if it has proved to know nothing else."""
        if endpoint not in self._chat_only:
            return endpoint
        start = transcript.conversation.start
        if start and start.api != "chat":
            transcript.append(replace(start, api="chat"))
        return replace(endpoint, api="chat")

    async def _try(
        self, endpoint: Endpoint, transcript: Transcript, meter: Meter, caller: Caller, backoff: float
    ) -> ModelReplied:
        client = await self.client(endpoint)
        progress = caller.progress
        async with meter.call(Pricing.of(endpoint), size_of(transcript.conversation), caller.held_up) as call:
            request = build_request(transcript.conversation)
            await transcript.record(ModelCalled(hashlib.sha256(request).hexdigest()))
            try:
                received = await client.reply(request, progress)
                _require_room(received, progress)
            except BaseException as error:
                if progress.has_begun:
                    call.settle(progress.usage, progress.output_bytes, broken=True)
                if isinstance(error, ModelError):
                    transcript.append(ModelFailed(explain(error, endpoint), reasoning_refused=error.reasoning_refused))
                    _slow_down_if_crowded(call, error, backoff)
                raise
            reply = _judged(received, progress.usage, transcript.conversation)
            # Some servers send a reply, or a part of it, in one piece that the progress does not show.
            output_bytes = max(progress.output_bytes, tokens_in(reply) * BYTES_PER_TOKEN)
            reply = replace(reply, usage=call.settle(reply.usage, output_bytes))
            # The reply is logged before its cost, which recovery from a crash can take from it.
            transcript.append(reply)
        return reply

    def _raise_unless_worth_retrying(self, error: ModelError, endpoint: Endpoint, *, out_of_tries: bool) -> None:
        reason = explain(error, endpoint)
        if error.status == TOO_LONG:
            raise TooLong(f"the model call failed: {reason}", error.tokens_a_minute) from error
        if not error.transient and error.status != OUT_OF_CREDIT:
            raise TaskFailure(f"the model call failed: {reason}", cause=Cause.MODEL) from error
        wait = error.retry_after or 0
        if wait > LONGEST_PAUSE:
            reason = f"{reason.rstrip('.')}. It asks for a wait of {span(wait)}."
        if error.status == OUT_OF_CREDIT or out_of_tries or wait > LONGEST_PAUSE:
            self._down.add(endpoint)
        if endpoint in self._down:
            raise Unavailable(
                f"its model is not available: {reason}", lambda: endpoint not in self._down, cause=Cause.MODEL
            ) from error

    async def client(self, endpoint: Endpoint) -> Client:
        """Return the endpoint's client, which is made on first use."""
        async with self._connecting:
            if endpoint not in self._clients:
                # The library for HTTP is slow to import, and so are the certificates to load.
                self._clients[endpoint] = await trio.to_thread.run_sync(
                    _connect, endpoint, self._stall, abandon_on_cancel=True
                )
        return self._clients[endpoint]

    async def connect_early(self, endpoint: Endpoint) -> None:
        """Make the endpoint's client before it is needed. Whoever needs it then meets any error again."""
        with suppress(Exception):
            await self.client(endpoint)

    def http(self, url: str) -> "httpx2.AsyncClient":
        """Return the HTTP client that passes on the calls of other vendors' agents to `url`."""
        from ramet.supervisor.models.connection import connect

        if url not in self._http:
            self._http[url] = connect(url, self._stall)
        return self._http[url]

    async def aclose(self) -> None:
        for http in self._http.values():
            await http.aclose()
        for client in self._clients.values():
            await client.aclose()


def _judged(received: Received, usage: Usage, conversation: Conversation) -> ModelReplied:
    assert conversation.start
    ending = judge(
        received.finish,
        received.text,
        has_calls=bool(received.calls),
        explanation=received.explanation,
        tools=[tool.name for tool in conversation.start.tools],
    )
    reply = ModelReplied(
        text=received.text, calls=received.calls, stop=ending.stop, usage=usage, blocks=received.blocks, why=ending.why
    )
    return with_distinct_ids(reply)


def _reports_cost(conversation: Conversation) -> bool:
    assert conversation.start
    return provider_named(conversation.start.provider).reports_cost


def _require_room(received: Received, progress: Progress) -> None:
    """Raise the error for a conversation that is too long, if the reply's finish reason says so."""
    usage = progress.usage
    wrote_nothing = usage.input_tokens > 0 and not (usage.output_tokens or progress.output_bytes or received.calls)
    if shows_full_context(received.finish, wrote_nothing=wrote_nothing):
        reason = f'the context is full, since the finish reason was "{received.finish}"'
        raise ModelError(reason, transient=False, status=TOO_LONG)


def _raise_if_never_admitted(error: ModelError, endpoint: Endpoint, conversation: Conversation, tries: int) -> None:
    """Raise TooLong if the request keeps being refused, and is by itself larger than the limit for a minute."""
    limit = error.tokens_a_minute
    if limit and tries >= _TRIES_WHEN_OVER_THE_LIMIT and size_of(conversation) > limit:
        raise TooLong(f"the model call failed: {explain(error, endpoint)}", limit) from error


def _use_latest_revision(transcript: Transcript) -> None:
    start = transcript.conversation.start
    if start and start.revision < REVISION:
        transcript.append(replace(start, revision=REVISION))


def _backoff(earlier_tries: int) -> float:
    """Return a pause that doubles from half a second to half a minute, with jitter to keep siblings apart."""
    return 0.5 * 2.0 ** min(earlier_tries, 6) * random.uniform(1, 1.5)


def _pause(error: ModelError, backoff: float) -> float:
    return backoff if error.retry_after is None else error.retry_after


def _slow_down_if_crowded(call: MeteredCall, error: ModelError, backoff: float) -> None:
    # A longer wait pauses the task instead.
    if error.status in CROWDED and (error.retry_after or 0) <= LONGEST_PAUSE:
        call.slow_down(_pause(error, backoff))


def _connect(endpoint: Endpoint, stall: float) -> Client:
    if endpoint.api == "messages":
        from ramet.supervisor.models.messages import MessagesClient

        return MessagesClient(endpoint, stall)
    if endpoint.api == "ollama":
        from ramet.supervisor.models.ollama import OllamaClient

        return OllamaClient(endpoint, stall)
    if endpoint.api == "responses":
        from ramet.supervisor.models.responses import ResponsesClient

        return ResponsesClient(endpoint, stall)
    from ramet.supervisor.models.chat import ChatClient

    return ChatClient(endpoint, stall)
