"""Estimates of tokens, for where the provider has not counted yet."""

import json

from ramet.supervisor.log.transcript import Conversation, ModelReplied, ToolFinished, Turn

BYTES_EACH = 4


def tokens_in(turn: Turn) -> int:
    texts = [turn.output if isinstance(turn, ToolFinished) else turn.text]
    texts += [call.arguments for call in turn.calls] if isinstance(turn, ModelReplied) else []
    return sum(len(text) if text.isascii() else len(text.encode(errors="replace")) for text in texts) // BYTES_EACH + 4


def size_of(conversation: Conversation) -> int:
    """Of the next request: what the last reply was counted as, and a generous guess at what came after it."""
    start = conversation.start
    assert start
    tools = sum(len(tool.description) + len(json.dumps(tool.parameters)) for tool in start.tools)
    size = (len(start.system) + tools) // BYTES_EACH
    counted = 0
    for turn in conversation.shown:
        size += (own := tokens_in(turn))
        if isinstance(turn, ModelReplied) and turn.usage.input_tokens:
            counted = turn.usage.input_tokens + turn.usage.output_tokens
        else:
            counted += own * 4 // 3
    return max(size, counted)
