"""Turning what a provider or a connection reports into a ModelError.

Apart from `diagnosis`, which looks for faults in the user's setup, only this reads a provider's wording. All other
code goes by the error's `status`, which says what the error means, whichever status the provider sent it with.
"""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from ramet.supervisor.models.wire import ModelError
from ramet.supervisor.text import one_line

IN_STREAM = 200  # an error event in a stream that began well
OUT_OF_CREDIT = 402
TOO_LONG = 413
BAD_IMAGE = 415  # or the model takes no images at all
TOO_MANY_IMAGES = 416
RATE_LIMITED = 429
OVERLOADED = 529
# These ask all callers to slow down, and not only the one that was refused.
CROWDED = (RATE_LIMITED, 503, OVERLOADED)
_TRANSIENT = (IN_STREAM, 408, 409, RATE_LIMITED)

# The values of an error's `type`, `code` or `status`.
_OUT_OF_CREDIT_CODES = {"insufficient_quota", "billing_error"}
_TOO_LONG_CODES = {
    "context_length_exceeded",
    "request_too_large",
    "exceed_context_size_error",
    "model_max_prompt_tokens_exceeded",
}
_RATE_LIMITED_CODES = {
    "rate_limit_error",
    "rate_limit_exceeded",
    "rate_limited",
    "rate_limit",
    "RESOURCE_EXHAUSTED",
    "throttlingException",
}
_OVERLOADED_CODES = {
    "overloaded_error",
    "server_is_overloaded",
    "overloaded",
    "slow_down",
    "serviceUnavailableException",
}

# Many servers say these two things only in prose, and a proxy quotes the code of the server behind it in its own.
_OUT_OF_CREDIT_WORDING = (
    r"credit balance is too low|reached your specified.{0,30}usage limit|insufficient_quota|billing_error"
    r"|Key limit exceeded"
)
_DAILY_LIMIT_WORDING = r"Too many tokens per day|free-models-per-day|PerDayPerProject"
_TOO_LONG_WORDINGS = (
    r"(prompt|input)( is)? too long",  # Anthropic, Bedrock, Ollama
    r"maximum (context|prompt) length",  # OpenAI, OpenRouter, vLLM, Mistral, xAI
    r"exceed(s|ed)? (the )?(model\S{0,4}s )?(available |max(imum)? )?context",  # OpenAI, Anthropic, llama.cpp, Ollama
    r"(greater|longer) than the (model\S{0,4}s )?(context|maximum model) length",  # LM Studio, Together, SGLang, vLLM
    r"context[ _]?(length|window|size)[ _]?(has been )?exceed",  # MiniMax, LM Studio, LiteLLM, Z.ai
    r"context length (of|is) only|reached context length of|configured context size is",  # LM Studio, vLLM
    r"(input|prompt) token count.{0,30}exceeds",  # Google, Copilot
    r"input tokens exceed the configured limit",  # OpenAI, Azure
    r"exceeded model token limit",  # Kimi
    r"reduce the length of the messages",  # Groq, Cerebras
    r"exceeds (the )?maximum allowed input length",  # OpenRouter
    r"range of input length should be",  # Alibaba
    r"prompt exceeds max length|tokens in request more than max tokens allowed",  # Z.ai
    r"number of tokens in the prompt cannot exceed",  # Cohere
    r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",  # Text Generation Inference
    r"request_too_large|request entity too large|exceed_context_size",
)
_TOO_LONG_WORDING = "(?i)" + "|".join(_TOO_LONG_WORDINGS)
_TOO_MANY_IMAGES_WORDING = (
    r"(?i)too many images|number of images|at most \d+ image|(up to|more than) \d+ images|many-image request"
)
_BAD_IMAGE_WORDING = (
    r"(?i)(support|process|decode|load|invalid|required for)[\w ]{0,30}\b(image|vision)|not (a )?multi-?modal"
    r"|\b(images?|vision)\b[\w ]{0,30}(not supported|unsupported|exceed)|image_url|input_image"
)
_REASONING_REFUSED_WORDING = (
    r"(?i)invalid `?signature`? in `?thinking|invalid `?data`? in `?redacted_thinking"
    r"|thinking.{0,60}cannot be modified|(invalid|corrupted) thought.signature|thought.signature is not valid"
    r"|invalid_encrypted_content|encrypted.content.{0,200}(could not be|was not issued)"
    r"|item was created under a different Azure OpenAI resource"
)

# The ways in which a limit on the tokens of a minute is named. Only the first also says what the request counted as.
_LIMIT_AND_REQUEST = r"(?i)\(TPM\):\s+Limit (\d{1,12}),(?: Used \d+,)? Requested (\d{1,12})"
_LIMIT_ALONE = (
    r"of (\d[\d,]{0,14}) input tokens per minute|InputTokensPerModelPerMinute.{0,200}?quotaValue\W+(\d{1,12})"
)
_RETRY_DELAY = r"retryDelay\W+(\d{1,9}(?:\.\d+)?)s"


def refusal(status: int, headers: Mapping[str, str], body: object) -> ModelError:
    """Return the error for an HTTP error reply, or for an error event if `status` is IN_STREAM."""
    fields = _fields(body)
    text = str(body)
    reason = f"HTTP {status}: {one_line(_message(fields), 400)}"
    counts = re.search(_LIMIT_AND_REQUEST, text)
    if counts and 0 < int(counts[1]) < int(counts[2]):  # so no wait can help
        return ModelError(reason, transient=False, status=TOO_LONG, tokens_a_minute=int(counts[1]))
    meaning = _meaning(status, fields, text)
    if meaning in (OUT_OF_CREDIT, TOO_LONG, BAD_IMAGE, TOO_MANY_IMAGES):
        return ModelError(reason, transient=False, status=meaning)
    return ModelError(
        reason,
        transient=meaning in _TRANSIENT or meaning >= 500,
        status=meaning,
        retry_after=_retry_delay(text) or _retry_after(headers),
        tokens_a_minute=_limit_alone(text) if meaning == RATE_LIMITED else None,
        is_daily_limit=meaning == RATE_LIMITED and bool(re.search(_DAILY_LIMIT_WORDING, text)),
        reasoning_refused=bool(re.search(_REASONING_REFUSED_WORDING, text)),
    )


def broken(error: Exception, summary: str = "") -> ModelError:
    """Return the error for a connection that failed, a stream that stalled, or one that made no sense."""
    reason = str(error) or type(error).__name__
    if summary:
        reason = f"{summary} ({reason})"
    elif error.__cause__ and str(error.__cause__) not in reason:
        reason += f" ({error.__cause__})"
    return ModelError(one_line(reason, 400), transient=True)


def unfinished() -> ModelError:
    return ModelError("the stream ended before the reply did", transient=True)


def may_be_due_to_images(error: ModelError, *, has_new: bool) -> bool:
    """Return whether a request may pass without its images. `has_new` says if this model has yet to accept some."""
    if error.status in (BAD_IMAGE, TOO_MANY_IMAGES):
        return True
    return has_new and error.status in (400, TOO_LONG, 422)


def _fields(body: object) -> dict[str, Any]:
    """Return the fields of the error in a body, which may be wrapped in a list, in an object or in both."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    return body if isinstance(body, dict) else {"message": body}


def _message(fields: dict[str, Any]) -> str:
    message = str(fields.get("message", fields.get("Message", fields)))  # Bedrock uses both
    # A router says only that the provider behind it has failed, and quotes that one's words apart.
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        return f"{message}: {metadata['raw']}"
    return message


def _meaning(status: int, fields: dict[str, Any], text: str) -> int:
    """Return the status that says what the error means."""
    codes = {str(fields.get(name)) for name in ("type", "code", "status")}
    if status == IN_STREAM and re.fullmatch(r"[45]\d\d", str(fields.get("code"))):
        status = int(fields["code"])  # the status that it would have had, if the stream had not begun
    if status == OUT_OF_CREDIT or codes & _OUT_OF_CREDIT_CODES or re.search(_OUT_OF_CREDIT_WORDING, text):
        return OUT_OF_CREDIT
    if status == RATE_LIMITED or (status == IN_STREAM and codes & _RATE_LIMITED_CODES):
        return RATE_LIMITED
    if codes & _TOO_LONG_CODES or re.search(_TOO_LONG_WORDING, text):
        return TOO_LONG
    if re.search(_TOO_MANY_IMAGES_WORDING, text):
        return TOO_MANY_IMAGES
    if re.search(_BAD_IMAGE_WORDING, text):
        return BAD_IMAGE
    if status == IN_STREAM and codes & _OVERLOADED_CODES:
        return OVERLOADED
    return status


def _limit_alone(text: str) -> int | None:
    found = re.search(_LIMIT_ALONE, text)
    return int((found[1] or found[2]).replace(",", "")) if found else None


def _retry_delay(text: str) -> float | None:
    """Return the seconds to wait, if the provider names them in the body."""
    found = re.search(_RETRY_DELAY, text)
    return float(found[1]) if found else None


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
