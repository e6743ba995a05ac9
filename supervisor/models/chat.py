"""Streaming Chat Completions, as OpenAI and compatible servers speak it."""

import os
from dataclasses import dataclass
from typing import Any

import openai
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDelta, ChoiceDeltaToolCall

from ramet.supervisor.log.transcript import ToolCall
from ramet.supervisor.models import provider_errors, wire
from ramet.supervisor.models.openai_client import OpenAIClient, usage_from

# Where compatible servers put a model's reasoning. Several refuse a tool's result unless it comes back.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")


class ChatClient(OpenAIClient):
    """Makes calls to a Chat Completions API."""

    async def reply(self, request: bytes, progress: wire.Progress) -> wire.Received:
        reply = _Reply(progress)
        await self._stream("/chat/completions", request, openai.AsyncStream[ChatCompletionChunk], progress, reply.add)
        return reply.finished()


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""
    signature: object = None


class _Reply:
    """A reply that is put together from the chunks of its stream."""

    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._reasoning: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._open: dict[int, _Call] = {}
        self._finish: str | None = None
        self._refusal = ""

    def add(self, chunk: ChatCompletionChunk) -> None:
        self._progress.begin()
        if usage := chunk.usage:
            self._progress.usage = usage_from(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details)
        for choice in chunk.choices or ():
            self._finish = choice.finish_reason or self._finish
            if choice.delta:
                self._add_delta(choice.delta)

    def _add_delta(self, delta: ChoiceDelta) -> None:
        self._progress.add_text(str(delta.content or delta.refusal or ""))
        if delta.refusal:
            self._refusal += str(delta.refusal)
        for name in _REASONING:
            if more := getattr(delta, name, None):
                self._add_reasoning(name, more)
        for piece in delta.tool_calls or ():
            self._add_to_call(piece)

    def _add_reasoning(self, name: str, more: Any) -> None:
        """Add to one field of reasoning, which is text or a list of parts."""
        # A list of parts usually repeats the text of another field.
        if isinstance(more, str) or self._reasoning.keys() <= {name}:
            self._progress.count_output(str(more))
        if name in self._reasoning:
            more = self._reasoning[name] + more
        self._reasoning[name] = more

    def _add_to_call(self, piece: ChoiceDeltaToolCall) -> None:
        # Some servers give every call the same index, and some give no ids.
        call = self._open.get(piece.index)
        if call is None or (piece.id and piece.id != call.id):
            call = _Call(piece.id or f"call_{os.urandom(8).hex()}")
            self._open[piece.index] = call
            self._calls.append(call)
        call.signature = getattr(piece, "extra_content", None) or call.signature
        if piece.function:
            call.name = piece.function.name or call.name
            call.arguments += piece.function.arguments or ""
            self._progress.count_output(piece.function.arguments or "")

    def finished(self) -> wire.Received:
        if self._finish is None:
            raise provider_errors.unfinished()
        calls = tuple(ToolCall(str(call.id), str(call.name), call.arguments) for call in self._calls)
        finish = "refusal" if self._refusal else str(self._finish)
        signed = {str(call.id): {"extra_content": call.signature} for call in self._calls if call.signature}
        blocks: tuple[dict[str, Any], ...] = ()
        if self._reasoning or signed:
            blocks = ({"type": "chat", "message": self._reasoning, "calls": signed},)
        text = "".join(self._progress.text)
        return wire.Received(text=text, calls=calls, blocks=blocks, finish=finish, explanation=self._refusal)
