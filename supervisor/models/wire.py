"""What every API's adapter provides."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Protocol

from ramet.supervisor.log.transcript import Conversation, ModelReplied
from ramet.supervisor.text import encodable, one_line

# How providers say that the account has run dry, whichever status they send it with.
_SPENT = "insufficient_quota|credit balance is too low|billing_error|reached your specified.{0,30}usage limit"


class ModelError(Exception):
    def __init__(self, reason: str, *, transient: bool, status: int | None = None, retry_after: float | None = None):
        super().__init__(reason)
        self.transient = transient
        self.status = status
        self.retry_after = retry_after


class Client(Protocol):
    async def reply(self, request: bytes) -> ModelReplied:
        """Send the request once, and read the whole stream."""

    async def aclose(self) -> None: ...


def build_request(conversation: Conversation) -> bytes:
    """The exact body to send. It depends on the conversation and on nothing else."""
    assert conversation.start
    build: Callable[[Conversation], bytes] = import_module(f"{__package__}.{conversation.start.api}").build_request
    return build(conversation)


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
    if status == 402 or re.search(_SPENT, str(body)):
        return ModelError(f"HTTP {status}: {one_line(str(message), 400)}", transient=False, status=402)
    transient = status in (200, 408, 409, 429) or status >= 500
    reason = f"HTTP {status}: {one_line(str(message), 400)}"
    return ModelError(reason, transient=transient, status=status, retry_after=_retry_after(headers))


def broken(error: Exception) -> ModelError:
    """A connection that failed, a stream that stalled, or one that made no sense."""
    cause = f" ({error.__cause__})" if error.__cause__ and str(error.__cause__) else ""
    return ModelError(one_line(f"{str(error) or type(error).__name__}{cause}", 400), transient=True)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        try:
            seconds: float = read(value)
        except ValueError:
            continue
        return max(seconds, 0) if math.isfinite(seconds) else None
    return None
