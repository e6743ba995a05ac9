"""Reading the tokens of a call from the provider's own reply, as it passes through."""

import json
from contextlib import suppress
from typing import Any

from ramet.supervisor.log.events import Usage

_MAX_LINE = 32 << 20
_CACHED = (
    "input_tokens_details.cached_tokens",
    "prompt_tokens_details.cached_tokens",
    "cachedContentTokenCount",
    "cached_input_tokens",
)


class Meter:
    def __init__(self, *, streamed: bool) -> None:
        self._streamed = streamed
        self._buffer = bytearray()
        self._counts: dict[str, Any] = {}

    def feed(self, data: bytes) -> None:
        self._buffer += data[: _MAX_LINE - len(self._buffer)]
        if self._streamed and b"\n" in data:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and b'"usage' in line:
                    self._note(line[5:])

    def usage(self) -> Usage:
        """So far: a reply that was cut short has been paid for in part."""
        self._note(self._buffer.removeprefix(b"data:"))
        return read_usage(self._counts)

    def _note(self, text: bytearray) -> None:
        with suppress(ValueError, AttributeError, RecursionError):
            parsed = json.loads(text)
            for event in parsed if isinstance(parsed, list) else [parsed]:
                holder = event.get("message") or event.get("response") or event
                counts = holder.get("usage") or holder.get("usageMetadata") or {}
                self._counts |= {name: value for name, value in counts.items() if value is not None}


def read_usage(counts: object) -> Usage:
    """From the table of any of the APIs, or of an agent's own report."""
    # Anthropic alone leaves these out of its count of the input.
    read, written = count_in(counts, "cache_read_input_tokens"), count_in(counts, "cache_creation_input_tokens")
    return Usage(
        count_in(counts, "input_tokens", "prompt_tokens", "promptTokenCount", "toolUsePromptTokenCount")
        + read
        + written,
        count_in(counts, "output_tokens", "completion_tokens", "candidatesTokenCount", "thoughtsTokenCount"),
        count_in(counts, *_CACHED) + read,
        written,
    )


def count_in(counts: object, *paths: str) -> int:
    found = 0
    for path in paths:
        value = counts
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        found += value if isinstance(value, int) and 0 < value < 1 << 40 else 0
    return found
