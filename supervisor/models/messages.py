"""Anthropic's streaming Messages API."""

from typing import Any, cast

import anthropic
from anthropic.types import MessageDeltaUsage, MessageParam, RawMessageStreamEvent
from anthropic.types import Usage as StartUsage
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelReplied, Stop, ToolCall, ToolFinished, Turn, UserSaid
from ramet.supervisor.models import wire
from ramet.supervisor.models.endpoint import Endpoint

_STOPS: dict[str, Stop] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
    "refusal": "refused",
}
_OF_OTHER_APIS = ("chat", "message", "reasoning", "function_call")
_LOOKBACK = 18  # blocks. The API looks for a cached prefix only within 20 of a mark
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def build_request(conversation: Conversation) -> bytes:
    start = conversation.start
    assert start
    messages: list[dict[str, Any]] = []
    for turn in conversation.shown:
        role = "assistant" if isinstance(turn, ModelReplied) else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(turn)
    # One cache mark ends what siblings share, and one ends what the next request will repeat.
    messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    if start.revision > 1 and len(messages) > 2 and sum(len(one["content"]) for one in messages[-2:]) > _LOOKBACK:
        messages[-3]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    body: MessageCreateParamsStreaming = {
        "model": start.model,
        "max_tokens": start.max_reply_tokens,
        "stream": True,
        "system": [{"type": "text", "text": start.system, "cache_control": {"type": "ephemeral"}}],
        "messages": cast(list[MessageParam], messages),
    }
    if start.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in start.tools
        ]
    if start.effort:
        body["thinking"], body["output_config"] = {"type": "adaptive"}, {"effort": cast(Any, start.effort)}
    return wire.serialise(body)


class MessagesClient:
    def __init__(self, endpoint: Endpoint, stall: float) -> None:
        self._stall = stall
        self._sdk = anthropic.AsyncAnthropic(
            api_key=endpoint.key, max_retries=0, timeout=anthropic.Timeout(stall, pool=None)
        )

    async def reply(self, request: bytes, progress: wire.Progress) -> ModelReplied:
        reply = _Reply(progress)
        try:
            stream = await self._sdk.post(
                "/v1/messages",
                content=request,
                cast_to=anthropic.types.Message,
                stream=True,
                stream_cls=anthropic.AsyncStream[RawMessageStreamEvent],
            )
            async with stream:
                await wire.drain(stream, self._stall, reply.add)
        except anthropic.APIStatusError as error:
            raise wire.refusal(error.status_code, error.response.headers, error.body) from error
        except (anthropic.APIError, ValueError, TypeError, AttributeError, KeyError) as error:
            raise wire.broken(error) from error
        return reply.finished()

    async def aclose(self) -> None:
        await self._sdk.close()


def _blocks(turn: Turn) -> list[dict[str, Any]]:
    if isinstance(turn, UserSaid):
        return [{"type": "text", "text": turn.text}]
    if isinstance(turn, ToolFinished):
        return [{"type": "tool_result", "tool_use_id": turn.call, "content": turn.output, "is_error": turn.failed}]
    # The API refuses blank text and empty messages, although it produces both.
    kept = [dict(block) for block in turn.blocks if block["type"] != "text" or block["text"].strip()]
    # It may have come through another API, before the session was resumed with this model.
    if not turn.blocks or turn.blocks[0]["type"] in _OF_OTHER_APIS:
        kept = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
        kept += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": wire.json_object(call.arguments) or {}}
            for call in turn.calls
        ]
    return kept or [{"type": "text", "text": "(no reply)"}]


class _Reply:
    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._blocks: dict[int, dict[str, Any]] = {}
        self._arguments: dict[int, str] = {}
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._stop: str | None = None

    def add(self, event: RawMessageStreamEvent) -> None:
        self._progress.begun.set()
        if event.type == "message_start":
            self._count(event.message.usage)
        elif event.type == "message_delta":
            self._count(event.usage)
            self._stop = event.delta.stop_reason or self._stop
        elif event.type == "content_block_start":
            self._blocks[event.index] = event.content_block.to_dict(exclude_none=True)
        elif event.type == "content_block_delta":
            block, delta = self._blocks[event.index], event.delta
            if delta.type == "text_delta":
                block["text"] += delta.text
                self._progress.text.append(delta.text)
            elif delta.type == "thinking_delta":
                block["thinking"] += delta.thinking
            elif delta.type == "signature_delta":
                block["signature"] = delta.signature
            elif delta.type == "input_json_delta":
                self._arguments[event.index] = self._arguments.get(event.index, "") + delta.partial_json

    def _count(self, usage: StartUsage | MessageDeltaUsage) -> None:
        self._counts |= {name: int(number) for name in _COUNTS if (number := getattr(usage, name, None)) is not None}
        fresh, output, read, written = self._counts.values()
        self._progress.usage = Usage(fresh + read + written, output, read, written)

    def finished(self) -> ModelReplied:
        if self._stop is None:
            raise wire.unfinished()
        calls = []
        for index, block in self._blocks.items():
            if block["type"] == "tool_use":
                arguments = self._arguments.get(index) or wire.serialise(block.get("input", {})).decode()
                block["input"] = wire.json_object(arguments) or {}
                calls.append(ToolCall(block["id"], block["name"], arguments))
        blocks = tuple(self._blocks.values())
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return ModelReplied(text, tuple(calls), _STOPS.get(self._stop, "end"), self._progress.usage, blocks)
