"""The seam that stands before every tool."""

from collections.abc import Sequence

import msgspec

from ramet.supervisor.agents.tools import Tool
from ramet.supervisor.log.transcript import ToolCall
from ramet.supervisor.models.wire import json_object
from ramet.supervisor.text import one_line

_MAX_ARGUMENTS = 1 << 20


class Denied(Exception):
    """The call is not made. The text goes back to the model."""


def authorize(call: ToolCall, offered: Sequence[type[Tool]]) -> Tool:
    """The call as a typed record, if this agent may make it."""
    tool = next((tool for tool in offered if tool.name == call.name), None)
    if tool is None:
        raise Denied(
            f'You have no tool "{one_line(call.name)}". Yours are: {", ".join(tool.name for tool in offered)}.'
        )
    if len(call.arguments) > _MAX_ARGUMENTS:
        raise Denied(f"The arguments are over the limit of {_MAX_ARGUMENTS} characters. Do it in parts.")
    arguments = json_object(call.arguments)
    if arguments is None:
        raise Denied("The arguments are not a complete JSON object. If your reply was cut off, do it in smaller parts.")
    try:
        return msgspec.convert(
            {key: value for key, value in arguments.items() if value is not None}, tool, strict=False
        )
    except (msgspec.ValidationError, UnicodeError) as error:
        takes = ", ".join(tool.__struct_fields__) or "no arguments"
        raise Denied(f"Bad arguments: {error}. {tool.name} takes {takes}.") from None
