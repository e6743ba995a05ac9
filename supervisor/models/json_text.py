"""JSON as it goes to a model and comes back from one."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from ramet.supervisor.text import encodable


def serialise(body: Mapping[str, object]) -> bytes:
    """Return compact JSON in UTF-8."""
    return encodable(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()


def decode(data: bytes) -> Any:
    """Return the value in `data`, or raise ValueError."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        # A stream may split a pair of surrogates between two events, which only the slower decoder takes.
        return json.loads(data.decode())


def json_object(text: str) -> dict[str, object] | None:
    """Return the object that `text` holds, or None if it holds anything else. Empty text is an empty object."""
    value = json_value(text or "{}")
    return value if isinstance(value, dict) else None


def json_value(text: str) -> object:
    """Return the value that `text` holds, or the text itself if it is not JSON."""
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def arguments_text(arguments: object) -> str:
    """Return the arguments of a tool call as text. Some servers send an object in its place."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
