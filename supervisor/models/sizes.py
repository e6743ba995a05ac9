"""Estimates of tokens, for where the provider has not counted them."""

import json
import math
import re
from collections.abc import Sequence

from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.transcript import Conversation, ModelReplied, ToolFinished, Turn
from ramet.supervisor.models import image_parts
from ramet.supervisor.models.folding import TurnFold

BYTES_PER_TOKEN = 4
_TOKENS_AROUND_A_TURN = 4
# The base64 of a PNG, JPEG, GIF or WebP file, as a JSON string or in a data URL.
_IMAGE = re.compile(rb'[",](?:iVBORw0KGg|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/=]{1000,}')
# An external agent compacts its own conversation, so its requests do not grow for ever.
_LARGEST_EXTERNAL_REQUEST = 200_000


def bytes_in(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def tokens_for(size: int) -> int:
    """Return the tokens that `size` bytes are taken for."""
    return math.ceil(size / BYTES_PER_TOKEN)


def tokens_in_body(body: bytes) -> int:
    """Estimate the tokens of a request that Ramet did not build. An image does not count as its base64."""
    images = [found.end() - found.start() for found in _IMAGE.finditer(body)]
    return tokens_for(len(body) - sum(images)) + sum(min(tokens_for(size), image_parts.MOST_TOKENS) for size in images)


def tokens_in(turn: Turn) -> int:
    size = bytes_in(turn.output if isinstance(turn, ToolFinished) else turn.text)
    if isinstance(turn, ModelReplied):
        size += sum(bytes_in(call.arguments) for call in turn.calls)
    images = () if isinstance(turn, ModelReplied) else turn.images
    return size // BYTES_PER_TOKEN + image_parts.tokens_of(images) + _TOKENS_AROUND_A_TURN


def size_of(conversation: Conversation) -> int:
    """Return the tokens of the next request.

    That is what the last reply was counted as, with a generous guess at what came after it, unless an estimate of
    the whole is larger.
    """
    size = _Size.of(conversation)
    return max(size.estimated, size.counted)


class _Size(TurnFold):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        tools = sum(len(tool.description) + len(json.dumps(tool.parameters)) for tool in self.start.tools)
        self.estimated = (len(self.start.system) + tools) // BYTES_PER_TOKEN
        self.counted = 0

    def add(self, turn: Turn) -> None:
        tokens = tokens_in(turn)
        self.estimated += tokens
        if isinstance(turn, ModelReplied) and turn.usage.input_tokens:
            self.counted = turn.usage.tokens
        else:
            self.counted += tokens * 4 // 3


def usage_of_replies(turns: Sequence[Turn], first: int) -> Usage:
    """Estimate what an external agent used for its replies from index `first` on, where Ramet saw no call.

    Each call read all that came before it. Replies that follow each other directly are parts of one call.
    """
    input_tokens = 0
    output_tokens = 0
    history = sum(map(tokens_in, turns[:first]))
    in_call = False
    for turn in turns[first:]:
        tokens = tokens_in(turn)
        if isinstance(turn, ModelReplied):
            output_tokens += tokens
            if not in_call:
                input_tokens += min(history, _LARGEST_EXTERNAL_REQUEST)
        in_call = isinstance(turn, ModelReplied)
        history += tokens
    return Usage(input_tokens, output_tokens)
