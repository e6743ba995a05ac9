"""Turning what a provider or a connection reports into a ModelError.

This is the only place that reads a provider's wording. All other code goes by the error's `status`, which says what
the error means, whichever status the provider sent it with.
"""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from ramet.supervisor.models.wire import ModelError
from ramet.supervisor.text import one_line

IN_STREAM = 200  # an error event in a stream that began well
OUT_OF_CREDIT = 402
TOO_LONG = 413
RATE_LIMITED = 429
OVERLOADED = 529
# These ask all callers to slow down, and not only the one that was refused.
CROWDED = (RATE_LIMITED, 503, OVERLOADED)
_TRANSIENT = (IN_STREAM, 408, 409, RATE_LIMITED)

# The values of an error's `type` or `code`.
_OUT_OF_CREDIT_CODES = {"insufficient_quota", "billing_error"}
_TOO_LONG_CODES = {"context_length_exceeded", "request_too_large", "exceed_context_size_error"}
_RATE_LIMITED_CODES = {"rate_limit_error", "rate_limit_exceeded", "rate_limited", "rate_limit"}
_OVERLOADED_CODES = {"overloaded_error", "server_is_overloaded", "overloaded"}

# Many servers say these two things only in prose, and a proxy quotes the code of the server behind it in its own.
_OUT_OF_CREDIT_WORDING = re.compile(
    r"credit balance is too low|reached your specified.{0,30}usage limit|insufficient_quota|billing_error"
)
_TOO_LONG_WORDING = re.compile(
    r"(?i)prompt is too long|maximum context length|exceed context limit|input token count.{0,30}exceeds"
    r"|exceeds? (the )?(model's )?(available |maximum )?context"
    r"|context_length_exceeded|request_too_large|exceed_context_size"
)


def refusal(status: int, headers: Mapping[str, str], body: object) -> ModelError:
    """Return the error for an HTTP error reply, or for an error event if `status` is IN_STREAM."""
    detail = body.get("error", body) if isinstance(body, dict) else body
    fields = detail if isinstance(detail, dict) else {}
    codes = {str(fields.get("type")), str(fields.get("code"))}
    reason = f"HTTP {status}: {one_line(str(fields.get('message', detail)), 400)}"
    meaning = _meaning(status, codes, str(body))
    if meaning in (OUT_OF_CREDIT, TOO_LONG):
        return ModelError(reason, transient=False, status=meaning)
    transient = meaning in _TRANSIENT or meaning >= 500
    return ModelError(reason, transient=transient, status=meaning, retry_after=_retry_after(headers))


def broken(error: Exception) -> ModelError:
    """Return the error for a connection that failed, a stream that stalled, or one that made no sense."""
    reason = str(error) or type(error).__name__
    if error.__cause__ and str(error.__cause__):
        reason += f" ({error.__cause__})"
    return ModelError(one_line(reason, 400), transient=True)


def unfinished() -> ModelError:
    return ModelError("the stream ended before the reply did", transient=True)


def _meaning(status: int, codes: set[str], text: str) -> int:
    """Return the status that says what the error means."""
    if status == OUT_OF_CREDIT or codes & _OUT_OF_CREDIT_CODES or _OUT_OF_CREDIT_WORDING.search(text):
        return OUT_OF_CREDIT
    if status == RATE_LIMITED:
        return status
    if codes & _TOO_LONG_CODES or _TOO_LONG_WORDING.search(text):
        return TOO_LONG
    if status == IN_STREAM and codes & _RATE_LIMITED_CODES:
        return RATE_LIMITED
    if status == IN_STREAM and codes & _OVERLOADED_CODES:
        return OVERLOADED
    return status


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the provider asks to be left alone for, if it says."""
    milliseconds = headers.get("retry-after-ms", "")
    if re.fullmatch(r"\d{1,12}(\.\d+)?", milliseconds):
        return float(milliseconds) / 1000
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None
