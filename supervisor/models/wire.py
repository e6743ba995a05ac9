"""What the APIs have in common: how a request is built, and how its reply is followed."""

from collections.abc import Callable
from typing import Any, Protocol

import trio
from msgspec import Struct, field

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ToolCall
from ramet.supervisor.models import chat_request, messages_request, ollama_request, responses_request
from ramet.supervisor.models.sizes import bytes_in

# The version of how a request is built. It is logged, so that an older log replays as it was sent.
REVISION = 3

_REQUEST_BUILDERS: dict[str, Callable[[Conversation], bytes]] = {
    "chat": chat_request.build,
    "messages": messages_request.build,
    "ollama": ollama_request.build,
    "responses": responses_request.build,
}

# The names under which servers send an event that only keeps the connection alive.
KEEP_ALIVES = ("ping", "keepalive", "keep-alive", "heartbeat")


class Progress(Struct):
    """A reply as far as it has come."""

    prompt_cached: trio.Event = field(default_factory=trio.Event)  # shared by the calls that have the same prefix
    reports_cost: bool = False  # the provider is known to say in dollars what a call has cost
    has_begun: bool = False
    text: list[str] = field(default_factory=list)
    output_bytes: int = 0  # of its text, its reasoning and the arguments of its tool calls
    usage: Usage = field(default_factory=Usage)  # as the provider has reported it

    def begin(self) -> None:
        """Note that the provider has read the prompt, and so has cached it and will charge for it."""
        self.has_begun = True
        self.prompt_cached.set()

    def add_text(self, piece: str) -> None:
        self.text.append(piece)
        self.count_output(piece)

    def count_output(self, piece: str) -> None:
        self.output_bytes += bytes_in(piece)


class Received(Struct, frozen=True, kw_only=True):
    """A whole reply, before it is judged."""

    text: str
    calls: tuple[ToolCall, ...]
    blocks: tuple[dict[str, Any], ...]
    finish: str  # the provider's own word for why it ended
    explanation: str = ""  # of a refusal


class ModelError(Exception):
    """The failure of one try at a model call. It is `transient` if the same request may succeed later."""

    def __init__(
        self,
        reason: str,
        *,
        transient: bool,
        status: int | None = None,
        retry_after: float | None = None,
        tokens_a_minute: int | None = None,
        is_daily_limit: bool = False,
        reasoning_refused: bool = False,
    ) -> None:
        super().__init__(reason)
        self.transient = transient
        self.status = status
        self.retry_after = retry_after
        self.tokens_a_minute = tokens_a_minute  # the rate limit that refused the request, if the provider named it
        self.is_daily_limit = is_daily_limit  # so that it is no use to wait for some minutes
        self.reasoning_refused = reasoning_refused  # the request may pass without the model's earlier reasoning


class Client(Protocol):
    """A connection to one endpoint."""

    async def reply(self, request: bytes, progress: Progress) -> Received:
        """Send the request once, and read the whole stream."""

    async def aclose(self) -> None: ...


def build_request(conversation: Conversation) -> bytes:
    """Return the exact body to send. It depends on the conversation and on nothing else."""
    assert conversation.start
    return _REQUEST_BUILDERS[conversation.start.api](conversation)
