"""What every API's adapter provides."""

import json
import math
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Protocol, TypeVar

import trio

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelReplied
from ramet.supervisor.text import encodable, one_line

# How providers say that the account has run dry, whichever status they send it with.
_SPENT = "insufficient_quota|credit balance is too low|billing_error|reached your specified.{0,30}usage limit"
_TOO_LONG = (
    r"(?i)context_length_exceeded|prompt is too long|request_too_large|exceed_context_size|maximum context length"
    r"|exceeds? (the )?(model's )?(available |maximum )?context|exceed context limit|input token count.{0,30}exceeds"
)
TOO_LONG = 413
REVISION = 2

E = TypeVar("E")


@dataclass
class Progress:
    """A reply as far as it has come."""

    begun: trio.Event = field(default_factory=trio.Event)  # the provider has read the prompt, and so cached it
    text: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


class ModelError(Exception):
    def __init__(self, reason: str, *, transient: bool, status: int | None = None, retry_after: float | None = None):
        super().__init__(reason)
        self.transient = transient
        self.status = status
        self.retry_after = retry_after


class Client(Protocol):
    async def reply(self, request: bytes, progress: Progress) -> ModelReplied:
        """Send the request once, and read the whole stream."""

    async def aclose(self) -> None: ...


def build_request(conversation: Conversation) -> bytes:
    """The exact body to send. It depends on the conversation and on nothing else."""
    assert conversation.start
    build: Callable[[Conversation], bytes] = import_module(f"{__package__}.{conversation.start.api}").build_request
    return build(conversation)


async def drain(stream: AsyncIterator[E], stall: float, add: Callable[[E], None]) -> None:
    """The SDKs swallow keep-alives, so a stream that sends nothing else counts as stalled too."""
    while True:
        with trio.move_on_after(stall) as silence:
            event = await anext(stream, None)
        if silence.cancelled_caught:
            raise ModelError("the stream stalled", transient=True)
        if event is None:
            return
        add(event)


def unfinished() -> ModelError:
    return ModelError("the stream ended before the reply did", transient=True)


def serialise(body: Mapping[str, object]) -> bytes:
    return encodable(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()


def json_object(text: str) -> dict[str, object] | None:
    try:
        value = json.loads(text or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def refusal(status: int, headers: Mapping[str, str], body: object) -> ModelError:
    """An HTTP error. An error event in a stream that began well comes with status 200."""
    detail = body.get("error", body) if isinstance(body, dict) else body
    message = detail.get("message", detail) if isinstance(detail, dict) else detail
    reason = f"HTTP {status}: {one_line(str(message), 400)}"
    if status == 402 or re.search(_SPENT, str(body)):
        return ModelError(reason, transient=False, status=402)
    if status == TOO_LONG or (status != 429 and re.search(_TOO_LONG, str(body))):
        return ModelError(reason, transient=False, status=TOO_LONG)
    if status == 200 and re.search("rate_limit|overloaded", str(body)):
        status = 429 if "rate_limit" in str(body) else 529
    transient = status in (200, 408, 409, 429) or status >= 500
    return ModelError(reason, transient=transient, status=status, retry_after=_retry_after(headers))


def broken(error: Exception) -> ModelError:
    """A connection that failed, a stream that stalled, or one that made no sense."""
    cause = f" ({error.__cause__})" if error.__cause__ and str(error.__cause__) else ""
    return ModelError(one_line(f"{str(error) or type(error).__name__}{cause}", 400), transient=True)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if re.fullmatch(r"\d{1,12}(\.\d+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    value = headers.get("retry-after", "")
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            seconds: float = read(value)
        except ValueError:
            continue
        return max(seconds, 0) if math.isfinite(seconds) else None
    return None
