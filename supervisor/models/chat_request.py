"""The body of a Chat Completions request."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.images import Image
from ramet.supervisor.log.transcript import Conversation, ModelReplied, ToolCall, ToolFinished, Turn, UserSaid
from ramet.supervisor.models import effort, image_parts
from ramet.supervisor.models.calls import well_formed
from ramet.supervisor.models.chat_rules import fit_to_server
from ramet.supervisor.models.history import NO_REPLY, turns_to_send
from ramet.supervisor.models.json_text import serialise
from ramet.supervisor.models.tool_schemas import tools_to_send

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionAssistantMessageParam, ChatCompletionMessageParam
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming


def build(conversation: Conversation) -> bytes:
    start = conversation.start
    assert start
    body: CompletionCreateParamsStreaming = {
        "model": start.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "system", "content": start.system}, *_messages(conversation)],
    }
    if start.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
            }
            for tool in tools_to_send(start)
        ]
    fields = {**body, **effort.for_chat(start)}
    if start.revision >= 3:
        fit_to_server(fields, start, conversation.end_of_shared_prefix)
    return serialise(fields)


def _messages(conversation: Conversation) -> "list[ChatCompletionMessageParam]":
    """Return a message for each turn. A tool's message takes no image, so those follow the last result of a reply."""
    assert conversation.start
    turns = turns_to_send(conversation)
    if conversation.start.revision < 3:  # from which on the turns come with such arguments
        turns = list(map(_with_json_arguments, turns))
    messages = []
    from_tools: list[Image] = []
    for turn, following in zip_longest(turns, turns[1:]):
        if isinstance(turn, UserSaid) and turn.images:
            messages.append(_with_images(turn.text, turn.images, conversation.blobs))
        else:
            messages.append(_message(turn))
        if isinstance(turn, ToolFinished):
            from_tools += turn.images
        if from_tools and not isinstance(following, ToolFinished):
            names = " ".join(image.placeholder for image in from_tools)
            text = f"These images are part of the tool results above, and no message from the user: {names}"
            messages.append(_with_images(text, from_tools, conversation.blobs))
            from_tools = []
    return messages


def _with_json_arguments(turn: Turn) -> Turn:
    """Many servers parse the history's arguments, and refuse the whole request over one that is not JSON."""
    if not isinstance(turn, ModelReplied):
        return turn
    return replace(turn, calls=tuple(replace(call, arguments=well_formed(call).arguments) for call in turn.calls))


def _with_images(text: str, images: Sequence[Image], blobs: Blobs | None) -> "ChatCompletionMessageParam":
    parts = [{"type": "text", "text": text}, *image_parts.for_chat(images, blobs)]
    return {"role": "user", "content": cast(Any, parts)}


def _message(turn: Turn) -> "ChatCompletionMessageParam":
    if isinstance(turn, UserSaid):
        return {"role": "user", "content": turn.text}
    if isinstance(turn, ToolFinished):
        output = f"Error: {turn.output}" if turn.failed else turn.output
        return {"role": "tool", "tool_call_id": turn.call, "content": output}
    return _assistant_message(turn)


def _assistant_message(reply: ModelReplied) -> "ChatCompletionAssistantMessageParam":
    # This block holds what the server added to its reply and wants back, such as reasoning and signatures.
    extras: dict[str, Any] = next((block for block in reply.blocks if block["type"] == "chat"), {})
    text = reply.text
    if reply.stop == "broken" and not text.strip():
        text = NO_REPLY  # since several servers refuse an empty message
    message: dict[str, Any] = {"role": "assistant", "content": text, **extras.get("message", {})}
    if thinking := extras.get("thinking"):
        message["content"] = [{"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}]
        if text.strip() or not reply.calls:
            message["content"].append({"type": "text", "text": text if text.strip() else NO_REPLY})
    if reply.calls:
        extras_by_call = extras.get("calls", {})
        message["tool_calls"] = [_tool_call(call) | extras_by_call.get(call.id, {}) for call in reply.calls]
    return cast("ChatCompletionAssistantMessageParam", message)


def _tool_call(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
