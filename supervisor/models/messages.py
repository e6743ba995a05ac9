"""Anthropic's streaming Messages API."""

from typing import Any

from ramet.supervisor.log.transcript import ToolCall
from ramet.supervisor.models import provider_errors, wire
from ramet.supervisor.models.json_text import arguments_text, json_object
from ramet.supervisor.models.streaming import StreamingClient
from ramet.supervisor.models.usage import as_count, read_usage

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class MessagesClient(StreamingClient):
    """Makes calls to Anthropic's Messages API."""

    async def reply(self, request: bytes, progress: wire.Progress) -> wire.Received:
        reply = _Reply(progress)
        await self._stream(request, progress, reply.add)
        return reply.finished()


class _Reply:
    """A reply that is put together from the events of its stream."""

    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._blocks: dict[int | None, dict[str, Any]] = {}
        self._arguments: dict[int | None, str] = {}
        self._counts: dict[str, int] = {}
        self._stop: str | None = None
        self._explanation = ""

    def add(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind == "error":
            raise provider_errors.refusal(provider_errors.IN_STREAM, {}, event)
        if kind and kind not in wire.KEEP_ALIVES:
            self._progress.begin()
        if kind == "content_block_delta":
            self._add_delta(event.get("index"), event["delta"])
        elif kind == "content_block_start":
            block = {name: value for name, value in event["content_block"].items() if value is not None}
            self._blocks[event.get("index")] = block
        elif kind == "message_start":
            # Its count of the output is a placeholder, since nothing has been written yet.
            self._count(event["message"].get("usage"), _INPUT_COUNTS)
        elif kind == "message_delta":
            self._count(event.get("usage"), (*_INPUT_COUNTS, "output_tokens"))
            self._stop = event["delta"].get("stop_reason") or self._stop
            if details := event["delta"].get("stop_details"):
                self._explanation = str(details.get("explanation") or details.get("category") or "")

    def _add_delta(self, index: int | None, delta: dict[str, Any]) -> None:
        block = self._blocks[index]
        kind = delta.get("type")
        if kind == "text_delta":
            block["text"] = block.get("text", "") + delta["text"]
            self._progress.add_text(delta["text"])
        elif kind == "thinking_delta":
            block["thinking"] = block.get("thinking", "") + delta["thinking"]
            self._progress.count_output(delta["thinking"])
        elif kind == "signature_delta":
            block["signature"] = delta.get("signature")
        elif kind == "input_json_delta":
            self._arguments[index] = self._arguments.get(index, "") + delta["partial_json"]
            self._progress.count_output(delta["partial_json"])

    def _count(self, usage: object, names: tuple[str, ...]) -> None:
        for name in names:
            number = usage.get(name) if isinstance(usage, dict) else None
            if number is not None:
                self._counts[name] = as_count(number)
        self._progress.usage = read_usage(self._counts)

    def finished(self) -> wire.Received:
        if self._stop is None:
            raise provider_errors.unfinished()
        calls = []
        for index, block in self._blocks.items():
            if block["type"] == "tool_use":
                arguments = self._arguments.get(index) or arguments_text(block.get("input") or {})
                block["input"] = json_object(arguments) or {}
                calls.append(ToolCall(str(block.get("id", "")), str(block.get("name", "")), arguments))
        blocks = tuple(block for block in self._blocks.values() if not self._is_unfinished_thinking(block))
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return wire.Received(
            text=text, calls=tuple(calls), blocks=blocks, finish=str(self._stop), explanation=self._explanation
        )

    def _is_unfinished_thinking(self, block: dict[str, Any]) -> bool:
        """Return whether the reply stopped in this block before it was signed. The API would not take it back."""
        is_last = block is next(reversed(self._blocks.values()))
        return is_last and block["type"] == "thinking" and not block.get("signature")
