"""OpenAI's streaming Responses API. Nothing is stored there: each request carries the whole conversation."""

import hashlib
import re
from typing import Any, cast

import openai
from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelReplied, Stop, ToolCall, ToolFinished, Turn, UserSaid
from ramet.supervisor.models import wire
from ramet.supervisor.models.openai_client import OpenAIClient

_ITEMS = ("message", "reasoning", "function_call")
_BEFORE_THE_PROMPT_IS_READ = ("response.created", "response.queued", "response.in_progress")
_PASSING = (None, "server_error", "rate_limit_exceeded")


def build_request(conversation: Conversation) -> bytes:
    start = conversation.start
    assert start
    system: dict[str, object] = {"type": "input_text", "text": start.system}
    if _takes_cache_marks(start.model):
        system["prompt_cache_breakpoint"] = {"mode": "explicit"}
    shown = conversation.shown
    # Encrypted reasoning is of use only to the model that wrote it.
    foreign = len(shown) - (len(conversation.turns) - conversation.started_at)
    items = [item for number, turn in enumerate(shown) for item in _items(turn, own=number >= foreign)]
    body: ResponseCreateParamsStreaming = {
        "model": start.model,
        "stream": True,
        "store": False,
        "prompt_cache_key": hashlib.sha256(wire.serialise(system)).hexdigest()[:32],
        "input": cast(Any, [{"role": "developer", "content": [system]}, *items]),
    }
    if not start.model.startswith(("gpt-3", "gpt-4")):  # whose own limits are lower
        body["max_output_tokens"] = start.max_reply_tokens
    if start.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,  # which would allow no optional argument
            }
            for tool in start.tools
        ]
    if start.effort:
        body["reasoning"] = {"effort": cast(Any, start.effort)}
    return wire.serialise(body)


class ResponsesClient(OpenAIClient):
    async def reply(self, request: bytes, progress: wire.Progress) -> ModelReplied:
        reply = _Reply(progress)
        await self._stream("/responses", request, openai.AsyncStream[ResponseStreamEvent], reply.add)
        return reply.finished()


def _takes_cache_marks(model: str) -> bool:
    """Earlier models cache any prefix by themselves, and refuse a mark."""
    version = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def _items(turn: Turn, *, own: bool) -> list[dict[str, Any]]:
    if isinstance(turn, UserSaid):
        return [{"role": "user", "content": turn.text}]
    if isinstance(turn, ToolFinished):
        output = f"Error: {turn.output}" if turn.failed else turn.output
        return [{"type": "function_call_output", "call_id": turn.call, "output": output}]
    kept = [item for item in turn.blocks if own and item["type"] in _ITEMS]
    # Without its content, reasoning is only a reference to something that was not stored.
    if any(item["type"] == "reasoning" and not item.keys() & {"encrypted_content", "content"} for item in kept):
        kept = []
    # The API refuses reasoning that led to nothing, as in a reply that was cut off.
    while kept and kept[-1]["type"] == "reasoning":
        kept.pop()
    said = [{"role": "assistant", "content": turn.text or "(no reply)"}] if turn.text or not turn.calls else []
    return kept or [
        *said,
        *(
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            for call in turn.calls
        ),
    ]


class _Reply:
    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._items: list[dict[str, Any]] = []
        self._reply: ModelReplied | None = None

    def add(self, event: ResponseStreamEvent) -> None:
        if event.type not in _BEFORE_THE_PROMPT_IS_READ:
            self._progress.begun.set()
        if event.type == "response.output_text.delta":
            self._progress.text.append(event.delta)
        elif event.type == "response.output_item.done":
            self._items.append(event.item.to_dict(exclude_none=True))
        elif event.type == "response.completed" or event.type == "response.incomplete":
            self._end(event.response)
        elif event.type == "response.failed":
            self._count(event.response)
            raise _failure(event.response.error)
        elif event.type == "error":
            raise _failure(getattr(event, "error", event))

    def _count(self, response: Response) -> None:
        if usage := response.usage:
            details = usage.input_tokens_details
            read, written = (details.cached_tokens, details.cache_write_tokens) if details else (0, 0)
            self._progress.usage = Usage(
                *(int(n or 0) for n in (usage.input_tokens, usage.output_tokens, read, written))
            )

    def _end(self, response: Response) -> None:
        self._count(response)
        items = self._items or [item.to_dict(exclude_none=True) for item in response.output or ()]
        parts = [part for item in items if item["type"] == "message" for part in cast(Any, item["content"])]
        calls = tuple(
            ToolCall(str(item["call_id"]), str(item["name"]), str(item.get("arguments", "")))
            for item in items
            if item["type"] == "function_call"
        )
        stop: Stop = "cut_off" if response.status == "incomplete" else "end"
        filtered = response.incomplete_details and response.incomplete_details.reason == "content_filter"
        if filtered or any(part["type"] == "refusal" for part in parts):
            stop = "refused"
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        self._reply = ModelReplied(text, calls, stop, self._progress.usage, tuple(items))

    def finished(self) -> ModelReplied:
        if self._reply is None:
            raise wire.unfinished()
        return self._reply


def _failure(error: Any) -> wire.ModelError:
    """Inside a stream that began well."""
    fields = error if isinstance(error, dict) else error.to_dict() if error else {}
    return wire.refusal(200 if fields.get("code") in _PASSING else 400, {}, fields)
