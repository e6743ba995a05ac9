"""A frame is a four-byte big-endian length, then the JSON array `[type name, {fields}]`."""

import json
from typing import Any, Generic, TypeVar, get_args, get_origin

from ramet.ipc.messages import Reply, Request

MAX_FRAME = 16 << 20
_HEADER = 4

M = TypeVar("M")


class ProtocolError(Exception):
    """The peer sent something that the protocol does not allow."""


def encode(message: Request | Reply) -> bytes:
    body = json.dumps([type(message).__name__, message._asdict()]).encode()
    if len(body) > MAX_FRAME:
        raise ValueError(f"a message of {len(body)} bytes is over the limit of {MAX_FRAME}")
    return len(body).to_bytes(_HEADER) + body


class Decoder(Generic[M]):
    """Turns bytes into messages of the union `accepted`, and trusts nothing about them."""

    def __init__(self, accepted: object) -> None:
        self._types: dict[str, Any] = {kind.__name__: kind for kind in get_args(accepted)}
        self._buffer = bytearray()

    def feed(self, data: bytes | bytearray) -> None:
        self._buffer += data

    def next(self) -> M | None:
        """The next whole message, or None until more bytes are fed."""
        if len(self._buffer) < _HEADER:
            return None
        size = int.from_bytes(self._buffer[:_HEADER])
        if size > MAX_FRAME:
            raise ProtocolError(f"a frame of {size} bytes is over the limit of {MAX_FRAME}")
        if len(self._buffer) < _HEADER + size:
            return None
        body = self._buffer[_HEADER : _HEADER + size]
        del self._buffer[: _HEADER + size]
        return self._parse(body)

    def _parse(self, body: bytearray) -> M:
        try:
            name, fields = json.loads(body)
            kind = self._types[name]
            message: M = kind(**fields)
        except (ValueError, TypeError, KeyError, RecursionError):
            raise ProtocolError(f"a frame is not a known message: {bytes(body[:60])!r}") from None
        for field, annotation in kind.__annotations__.items():
            if not _fits(fields[field], annotation):
                raise ProtocolError(f"{name}.{field} has the wrong type")
        return message


def _fits(value: object, annotation: Any) -> bool:
    if get_origin(annotation) is dict:
        return isinstance(value, dict) and all(_fits(item, get_args(annotation)[1]) for item in value.values())
    if get_origin(annotation) is list:
        return isinstance(value, list) and all(_fits(item, get_args(annotation)[0]) for item in value)
    # As in a type annotation, a whole number will do for a float.
    return isinstance(value, annotation) or (type(value) is int and isinstance(0.0, annotation))
