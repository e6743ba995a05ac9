"""OpenAI's streaming Responses API."""

from typing import Any

from ramet.supervisor.log.transcript import ToolCall
from ramet.supervisor.models import provider_errors, wire
from ramet.supervisor.models.json_text import arguments_text
from ramet.supervisor.models.streaming import StreamingClient
from ramet.supervisor.models.usage import read_usage

_BEFORE_THE_PROMPT_IS_READ = ("response.created", "response.queued", "response.in_progress")
_TRANSIENT_CODES = (None, "server_error")


class ResponsesClient(StreamingClient):
    """Makes calls to OpenAI's Responses API."""

    async def reply(self, request: bytes, progress: wire.Progress) -> wire.Received:
        reply = _Reply(progress)
        await self._stream(request, progress, reply.add)
        return reply.finished()


class _Reply:
    """A reply that is put together from the events of its stream."""

    def __init__(self, progress: wire.Progress) -> None:
        self._progress = progress
        self._items: list[dict[str, Any]] = []
        self._reply: wire.Received | None = None

    def add(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if not kind or kind in wire.KEEP_ALIVES:
            return
        if kind not in _BEFORE_THE_PROMPT_IS_READ:
            self._progress.begin()
        if kind == "response.output_text.delta":
            self._progress.add_text(event["delta"])
        elif kind.endswith(".delta"):  # of a tool's arguments, of reasoning or of a refusal
            self._progress.count_output(str(event.get("delta", "")))
        elif kind == "response.output_item.done":
            self._items.append(_without_nulls(event["item"]))
        elif kind in ("response.completed", "response.incomplete"):
            self._end(event["response"], kind.removeprefix("response."))
        elif kind == "response.failed":
            self._count(event["response"])
            raise _failure(event["response"].get("error") or {})
        elif kind == "error":
            raise _failure(event)

    def _count(self, response: dict[str, Any]) -> None:
        if usage := response.get("usage"):
            self._progress.usage = read_usage(_without_nulls(usage), with_cost=self._progress.reports_cost)

    def _end(self, response: dict[str, Any], status: str) -> None:
        self._count(response)
        items = self._items or [_without_nulls(item) for item in response.get("output") or ()]
        parts = [part for item in items if item["type"] == "message" for part in _parts(item.get("content"))]
        calls = []
        for item in items:
            if item["type"] == "function_call":
                item["arguments"] = arguments_text(item.get("arguments"))
                calls.append(ToolCall(str(item.get("call_id", "")), str(item.get("name", "")), item["arguments"]))
        details = response.get("incomplete_details") or {}
        finish = str(details.get("reason") or response.get("status") or status)
        refusals = [part.get("refusal") or "" for part in parts if part["type"] == "refusal"]
        if refusals:
            finish = "refusal"
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        self._reply = wire.Received(
            text=text, calls=tuple(calls), blocks=tuple(items), finish=finish, explanation="".join(refusals)
        )

    def finished(self) -> wire.Received:
        if self._reply is None:
            raise provider_errors.unfinished()
        return self._reply


def _without_nulls(value: Any) -> Any:
    """Return the value without its null fields, which the API sends and does not take back. Arguments keep theirs."""
    if isinstance(value, list):
        return [_without_nulls(one) for one in value]
    if not isinstance(value, dict):
        return value
    present = {name: field for name, field in value.items() if field is not None}
    return {name: field if name == "arguments" else _without_nulls(field) for name, field in present.items()}


def _parts(content: Any) -> list[dict[str, Any]]:
    return [{"type": "output_text", "text": content}] if isinstance(content, str) else content or []


def _failure(fields: dict[str, Any]) -> wire.ModelError:
    """Return the error for a failure inside a stream that began well."""
    failure = provider_errors.refusal(provider_errors.IN_STREAM, {}, fields)
    if failure.status == provider_errors.IN_STREAM and fields.get("code") not in _TRANSIENT_CODES:
        return provider_errors.refusal(400, {}, fields)
    return failure
