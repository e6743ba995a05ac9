"""Streaming Chat Completions, as OpenAI and compatible servers speak it."""

from typing import Any

from ramet.supervisor.models import ollama, provider_errors, wire
from ramet.supervisor.models.chat_parts import Calls, ReasoningDetails
from ramet.supervisor.models.streaming import StreamingClient
from ramet.supervisor.models.usage import read_usage

# Where compatible servers put a model's reasoning as text. Several refuse a tool's result unless it comes back.
_REASONING = ("reasoning_content", "reasoning")


class ChatClient(StreamingClient):
    """Makes calls to a Chat Completions API."""

    async def reply(self, request: bytes, progress: wire.Progress) -> wire.Received:
        reply = _Reply(progress)
        await self._stream(request, progress, reply.add)
        if reply.is_from_ollama:
            await ollama.require_uncut(self._http, self._endpoint, request)
        return reply.finished()


class _Reply:
    """A reply that is put together from the chunks of its stream."""

    def __init__(self, progress: wire.Progress) -> None:
        self.is_from_ollama = False
        self._progress = progress
        self._extras: dict[str, Any] = {}  # the fields of the message that the server wants back
        self._details = ReasoningDetails()
        self._thinking = ""  # that came as parts of the content
        self._calls = Calls()
        self._finish: str | None = None
        self._refusal = ""

    def add(self, chunk: dict[str, Any]) -> None:
        if chunk.get("object") == "error":
            raise provider_errors.refusal(provider_errors.IN_STREAM, {}, chunk)
        if chunk.get("system_fingerprint") == ollama.FINGERPRINT:
            self.is_from_ollama = True
        choices = chunk.get("choices") or ()
        if choices or chunk.get("usage"):  # and not a keep-alive
            self._progress.begin()
        for holder in (*choices, chunk):
            if counts := holder.get("usage"):
                self._progress.usage = read_usage(counts, with_cost=self._progress.reports_cost)
        for choice in choices:
            if error := choice.get("error"):
                raise provider_errors.refusal(provider_errors.IN_STREAM, {}, error)
            self._finish = choice.get("finish_reason") or self._finish
            self._add_delta(choice.get("delta") or {})

    def _add_delta(self, delta: dict[str, Any]) -> None:
        self._add_content(delta.get("content") or delta.get("refusal"))
        if len(delta) == 1 and "content" in delta:  # as in nearly every chunk
            return
        self._refusal += str(delta.get("refusal") or "")
        self._add_reasoning(delta)
        if signature := delta.get("extra_content"):
            self._extras["extra_content"] = signature
        for fragment in delta.get("tool_calls") or ():
            self._progress.count_output(self._calls.add(fragment))

    def _add_content(self, content: object) -> None:
        """Add text, or a list of parts, of which some may be thinking."""
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, dict) and part.get("type") == "thinking":
                thinking = _text_of(part.get("thinking"))
                self._thinking += thinking
                self._progress.count_output(thinking)
            else:
                self._progress.add_text(_text_of(part))

    def _add_reasoning(self, delta: dict[str, Any]) -> None:
        tellings = ["".join(map(self._details.add, delta.get("reasoning_details") or ()))]
        for name in _REASONING:
            if text := _text_of(delta.get(name)):
                self._extras[name] = self._extras.get(name, "") + text
                tellings.append(text)
        # Where there are several fields, they repeat each other.
        self._progress.count_output(max(tellings, key=len))

    def finished(self) -> wire.Received:
        if self._finish is None:
            raise provider_errors.unfinished()
        calls, extras_by_call = self._calls.finished()
        if self._details:
            self._extras.pop("reasoning", None)  # the same text, without its signatures
        if details := self._details.finished():
            self._extras["reasoning_details"] = details
        block = {"type": "chat", "message": self._extras, "calls": extras_by_call}
        if self._thinking:
            block["thinking"] = self._thinking
        return wire.Received(
            text="".join(self._progress.text),
            calls=calls,
            blocks=(block,) if self._extras or extras_by_call or self._thinking else (),
            finish="refusal" if self._refusal else str(self._finish),
            explanation=self._refusal,
        )


def _text_of(value: object) -> str:
    """Return the text in a string, in a part or in a list of parts."""
    if isinstance(value, list):
        return "".join(map(_text_of, value))
    if isinstance(value, dict):
        return _text_of(value.get("text"))
    return "" if value is None else str(value)
