"""The one rule for long output: keep the head and the tail, and say how much fell between."""

KEEP = 16_000


class Clip:
    def __init__(self) -> None:
        self.total = 0
        self.tail = bytearray()
        self._head = bytearray()

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = KEEP - len(self._head)
        self._head += data[:room]
        self.tail += data[room:]
        del self.tail[:-KEEP]

    def text(self) -> str:
        omitted = self.total - len(self._head) - len(self.tail)
        return (self._head + gap(omitted) + self.tail).decode(errors="replace")


def gap(omitted: int) -> bytes:
    return f"\n[... {omitted} bytes omitted ...]\n".encode() if omitted else b""


def clipped(text: str) -> str:
    clip = Clip()
    clip.add(text.encode(errors="replace"))
    return clip.text()
