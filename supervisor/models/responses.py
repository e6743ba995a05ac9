"""OpenAI's streaming Responses API."""

from typing import Any, cast

import openai
from openai.types.responses import Response, ResponseStreamEvent

from ramet.supervisor.log.transcript import ModelReplied, Stop, ToolCall
from ramet.supervisor.models import provider_errors, wire
from ramet.supervisor.models.openai_client import OpenAIClient, usage_from

_BEFORE_THE_PROMPT_IS_READ = ("response.created", "response.queued", "response.in_progress")
_TRANSIENT_CODES = (None, "server_error", "rate_limit_exceeded")


class ResponsesClient(OpenAIClient):
    """Makes calls to OpenAI's Responses API."""

    async def reply(self, request: bytes, progress: wire.Progress) -> ModelReplied:
        reply = _Reply(progress)
        await self._stream("/responses", request, openai.AsyncStream[ResponseStreamEvent], reply.add)
        return reply.finished()


class _Reply:
    """A reply that is put together from the events of its stream."""

    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._items: list[dict[str, Any]] = []
        self._reply: ModelReplied | None = None

    def add(self, event: ResponseStreamEvent) -> None:
        if event.type not in _BEFORE_THE_PROMPT_IS_READ:
            self._progress.begin()
        if event.type == "response.output_text.delta":
            self._progress.add_text(event.delta)
        elif event.type == "response.function_call_arguments.delta":
            self._progress.count_output(event.delta)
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
            self._progress.usage = usage_from(usage.input_tokens, usage.output_tokens, usage.input_tokens_details)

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
        self._reply = ModelReplied(text=text, calls=calls, stop=stop, usage=self._progress.usage, blocks=tuple(items))

    def finished(self) -> ModelReplied:
        if self._reply is None:
            raise provider_errors.unfinished()
        return self._reply


def _failure(error: Any) -> wire.ModelError:
    """Return the error for a failure inside a stream that began well."""
    fields = error or {}
    if not isinstance(fields, dict):
        fields = fields.to_dict()
    status = provider_errors.IN_STREAM if fields.get("code") in _TRANSIENT_CODES else 400
    return provider_errors.refusal(status, {}, fields)
