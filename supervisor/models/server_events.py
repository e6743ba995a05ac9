"""Reading server-sent events, in which nearly every provider streams its replies."""

from typing import Protocol

# An event's name, which may be empty, and its data.
Event = tuple[bytes, bytes]


class Decoder(Protocol):
    """Is fed the pieces of one stream."""

    def feed(self, piece: bytes) -> list[Event]:
        """Return the events that this piece completes."""


class EventDecoder:
    """Decodes server-sent events. A piece may end anywhere, and a line may end in CR, LF or both."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []  # the pieces of a line
        self._follows_carriage_return = False
        self._name = b""
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> list[Event]:
        events = []
        for line in self._whole_lines(piece):
            if line:
                field, _, value = line.partition(b":")
                if field == b"data":
                    self._data.append(value.removeprefix(b" "))
                elif field == b"event":
                    self._name = value.removeprefix(b" ")
            elif self._name or self._data:
                events.append((self._name, b"\n".join(self._data)))
                self._name = b""
                self._data.clear()
        return events

    def _whole_lines(self, piece: bytes) -> list[bytes]:
        if self._follows_carriage_return and piece.startswith(b"\n"):
            self._follows_carriage_return = False
            piece = piece[1:]
        if not piece:
            return []
        self._follows_carriage_return = piece.endswith(b"\r")
        lines = piece.splitlines()
        rest = None if piece.endswith((b"\r", b"\n")) else lines.pop()
        if lines and self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        if rest:
            self._unfinished.append(rest)
        return lines
