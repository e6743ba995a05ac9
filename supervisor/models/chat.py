"""Streaming Chat Completions, as OpenAI and compatible servers speak it."""

import os
from dataclasses import dataclass
from typing import Any, cast

import openai
from openai.types.chat import ChatCompletionAssistantMessageParam, ChatCompletionChunk, ChatCompletionMessageParam
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelReplied, Stop, ToolCall, ToolFinished, Turn, UserSaid
from ramet.supervisor.models import wire
from ramet.supervisor.models.openai_client import OpenAIClient

_STOPS: dict[str, Stop] = {"length": "cut_off", "content_filter": "refused"}
# Where compatible servers put a model's reasoning. Several refuse a tool's result unless it comes back.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")


def build_request(conversation: Conversation) -> bytes:
    start = conversation.start
    assert start
    body: CompletionCreateParamsStreaming = {
        "model": start.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "system", "content": start.system}, *map(_message, conversation.shown)],
    }
    if start.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
            }
            for tool in start.tools
        ]
    if start.effort:
        body["reasoning_effort"] = cast(Any, start.effort)
    return wire.serialise(body)


class ChatClient(OpenAIClient):
    async def reply(self, request: bytes, progress: wire.Progress) -> ModelReplied:
        reply = _Reply(progress)
        await self._stream("/chat/completions", request, openai.AsyncStream[ChatCompletionChunk], reply.add)
        return reply.finished()


def _message(turn: Turn) -> ChatCompletionMessageParam:
    if isinstance(turn, UserSaid):
        return {"role": "user", "content": turn.text}
    if isinstance(turn, ToolFinished):
        return {
            "role": "tool",
            "tool_call_id": turn.call,
            "content": f"Error: {turn.output}" if turn.failed else turn.output,
        }
    own: dict[str, Any] = next((block for block in turn.blocks if block["type"] == "chat"), {})
    message: dict[str, Any] = {"role": "assistant", "content": turn.text, **own.get("message", {})}
    if turn.calls:
        # Many servers parse the history's arguments, and refuse the whole request over one that is not JSON.
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": call.arguments if wire.json_object(call.arguments) else "{}",
                },
                **own.get("calls", {}).get(call.id, {}),
            }
            for call in turn.calls
        ]
    return cast(ChatCompletionAssistantMessageParam, message)


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""
    signature: object = None


class _Reply:
    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._reasoning: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._open: dict[int, _Call] = {}
        self._finish: str | None = None
        self._refused = False

    def add(self, chunk: ChatCompletionChunk) -> None:
        self._progress.begun.set()
        if usage := chunk.usage:
            details = usage.prompt_tokens_details
            read, written = (details.cached_tokens, details.cache_write_tokens) if details else (0, 0)
            self._progress.usage = Usage(
                *(int(number or 0) for number in (usage.prompt_tokens, usage.completion_tokens, read, written))
            )
        for choice in chunk.choices or ():
            self._finish = choice.finish_reason or self._finish
            if delta := choice.delta:
                self._progress.text.append(str(delta.content or delta.refusal or ""))
                self._refused |= bool(delta.refusal)
                for name in _REASONING:
                    if more := getattr(delta, name, None):
                        self._reasoning[name] = self._reasoning[name] + more if name in self._reasoning else more
                for piece in delta.tool_calls or ():
                    self._add_to_call(piece)

    def _add_to_call(self, piece: ChoiceDeltaToolCall) -> None:
        # Some servers give every call the same index, and some give no ids.
        call = self._open.get(piece.index)
        if call is None or (piece.id and piece.id != call.id):
            call = self._open[piece.index] = _Call(piece.id or f"call_{os.urandom(8).hex()}")
            self._calls.append(call)
        call.signature = getattr(piece, "extra_content", None) or call.signature
        if piece.function:
            call.name = piece.function.name or call.name
            call.arguments += piece.function.arguments or ""

    def finished(self) -> ModelReplied:
        if self._finish is None:
            raise wire.unfinished()
        calls = tuple(ToolCall(str(call.id), str(call.name), call.arguments) for call in self._calls)
        stop: Stop = "refused" if self._refused else _STOPS.get(self._finish, "end")
        signed = {str(call.id): {"extra_content": call.signature} for call in self._calls if call.signature}
        blocks = ({"type": "chat", "message": self._reasoning, "calls": signed},) if self._reasoning or signed else ()
        return ModelReplied("".join(self._progress.text), calls, stop, self._progress.usage, blocks)
