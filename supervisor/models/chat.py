"""Streaming Chat Completions, as OpenAI and compatible servers speak it."""

import os
from dataclasses import dataclass

import openai
from openai.types.chat import ChatCompletionAssistantMessageParam, ChatCompletionChunk, ChatCompletionMessageParam
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelReplied, Stop, ToolCall, ToolFinished, Turn, UserSaid
from ramet.supervisor.models import wire
from ramet.supervisor.models.endpoint import Endpoint

_STOPS: dict[str, Stop] = {"length": "cut_off", "content_filter": "refused"}


def build_request(conversation: Conversation) -> bytes:
    start = conversation.start
    assert start
    body: CompletionCreateParamsStreaming = {
        "model": start.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "system", "content": start.system}, *map(_message, conversation.turns)],
    }
    if start.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
            }
            for tool in start.tools
        ]
    return wire.serialise(body)


class ChatClient:
    def __init__(self, endpoint: Endpoint, stall: float) -> None:
        self._sdk = openai.AsyncOpenAI(
            api_key=endpoint.key or "none",
            base_url=endpoint.base_url,
            max_retries=0,
            timeout=openai.Timeout(stall, pool=None),
        )
        self._headers: dict[str, str | openai.Omit] = {}
        if endpoint.base_url:
            # The SDK fills these from the environment, where they are meant for OpenAI alone.
            custom = [line.split(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
            self._headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
            self._headers["Authorization"] = f"Bearer {endpoint.key}" if endpoint.key else openai.omit

    async def reply(self, request: bytes) -> ModelReplied:
        reply = _Reply()
        try:
            stream = await self._sdk.post(
                "/chat/completions",
                content=request,
                options={"headers": self._headers},
                cast_to=ChatCompletionChunk,
                stream=True,
                stream_cls=openai.AsyncStream[ChatCompletionChunk],
            )
            async with stream:
                while (chunk := await anext(stream, None)) is not None:
                    reply.add(chunk)
        except openai.APIStatusError as error:
            raise wire.refusal(error.status_code, error.response.headers, error.body) from error
        except (openai.APIError, ValueError, TypeError, AttributeError) as error:
            raise wire.broken(error) from error
        return reply.finished()

    async def aclose(self) -> None:
        await self._sdk.close()


def _message(turn: Turn) -> ChatCompletionMessageParam:
    if isinstance(turn, UserSaid):
        return {"role": "user", "content": turn.text}
    if isinstance(turn, ToolFinished):
        return {
            "role": "tool",
            "tool_call_id": turn.call,
            "content": f"Error: {turn.output}" if turn.failed else turn.output,
        }
    message: ChatCompletionAssistantMessageParam = {"role": "assistant", "content": turn.text}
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
            }
            for call in turn.calls
        ]
    return message


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""


class _Reply:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: list[_Call] = []
        self._open: dict[int, _Call] = {}
        self._finish: str | None = None
        self._refused = False
        self._usage = Usage()

    def add(self, chunk: ChatCompletionChunk) -> None:
        if usage := chunk.usage:
            details = usage.prompt_tokens_details
            read, written = (details.cached_tokens, details.cache_write_tokens) if details else (0, 0)
            self._usage = Usage(
                *(int(number or 0) for number in (usage.prompt_tokens, usage.completion_tokens, read, written))
            )
        for choice in chunk.choices or ():
            self._finish = choice.finish_reason or self._finish
            if delta := choice.delta:
                self._text.append(str(delta.content or delta.refusal or ""))
                self._refused |= bool(delta.refusal)
                for piece in delta.tool_calls or ():
                    self._add_to_call(piece)

    def _add_to_call(self, piece: ChoiceDeltaToolCall) -> None:
        # Some servers give every call the same index, and some give no ids.
        call = self._open.get(piece.index)
        if call is None or (piece.id and piece.id != call.id):
            call = self._open[piece.index] = _Call(piece.id or f"call_{os.urandom(8).hex()}")
            self._calls.append(call)
        if piece.function:
            call.name = piece.function.name or call.name
            call.arguments += piece.function.arguments or ""

    def finished(self) -> ModelReplied:
        if self._finish is None:
            raise wire.ModelError("the stream ended before the reply did", transient=True)
        calls = tuple(ToolCall(str(call.id), str(call.name), call.arguments) for call in self._calls)
        stop: Stop = "refused" if self._refused else _STOPS.get(self._finish, "end")
        return ModelReplied("".join(self._text), calls, stop, self._usage)
