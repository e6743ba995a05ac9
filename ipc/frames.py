"""A frame is a four-byte big-endian length, then the JSON array `[type name, {fields}]`."""

from __future__ import annotations

from ramet.ipc import lean

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ramet.ipc.messages import Reply, Request

MAX_FRAME = 16 << 20
_HEADER = 4


class ProtocolError(Exception):
    """The peer sent something that the protocol does not allow."""


def encode(message: Request | Reply) -> bytes:
    """Return the frame of `message`."""
    body = lean.dumps([type(message).__name__, message._asdict()]).encode()
    if len(body) > MAX_FRAME:
        raise ValueError(f"a message of {len(body)} bytes is over the limit of {MAX_FRAME}")
    return len(body).to_bytes(_HEADER) + body


class Decoder:
    """Turns bytes into messages of the union `accepted`, and trusts nothing about them."""

    def __init__(self, accepted: Any, loads: Callable[[bytearray], Any] = lean.loads) -> None:
        self._loads = loads
        self._types: dict[str, Any] = {kind.__name__: kind for kind in accepted.__args__}
        self._buffer = bytearray()

    def feed(self, data: bytes | bytearray) -> None:
        self._buffer += data

    def next(self) -> Any:
        """Return the next whole message, or None until more bytes are fed."""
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

    def _parse(self, body: bytearray) -> Any:
        try:
            name, fields = self._loads(body)
            kind = self._types[name]
            message = kind(**fields)
        except (ValueError, TypeError, KeyError, RecursionError):
            raise ProtocolError(f"a frame is not a known message: {bytes(body[:60])!r}") from None
        for field, annotation in kind.__annotations__.items():
            if not _fits(getattr(message, field), annotation):
                raise ProtocolError(f"{name}.{field} has the wrong type")
        return message


def _fits(value: object, annotation: Any) -> bool:
    """Return whether a value from JSON has the annotated type."""
    origin = getattr(annotation, "__origin__", None)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, annotation.__args__[1]) for item in value.values())
    if origin is list:
        return isinstance(value, list) and all(_fits(item, annotation.__args__[0]) for item in value)
    if hasattr(annotation, "__args__"):
        return any(_fits(value, choice) for choice in annotation.__args__)
    # As in a type annotation, a whole number will do for a float.
    return isinstance(value, annotation) or (type(value) is int and annotation is float)
