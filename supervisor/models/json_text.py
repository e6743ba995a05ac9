"""JSON as it goes to a model and comes back from one."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

_DECODER = json.JSONDecoder(parse_constant=str)


def serialise(body: Mapping[str, object]) -> bytes:
    """Return compact JSON in UTF-8, with a question mark for each surrogate.

    Logs hold the hashes of requests, so the bytes must be those that the standard library would write. msgspec is many
    times faster, and differs only in that it takes no surrogate and spells very large and small numbers otherwise.
    """
    try:
        data = msgspec.json.encode(body)
        _FLOAT_CHECK.decode(data)
    except (ValueError, OverflowError):
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return data


def _require_usual_spelling(number: str) -> None:
    if number != repr(float(number)):
        raise ValueError(number)


_FLOAT_CHECK = msgspec.json.Decoder(float_hook=_require_usual_spelling)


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
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def arguments_text(arguments: object) -> str:
    """Return the arguments of a tool call as text. Some servers send an object in its place."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
