"""The one rule for long output: keep the head and the tail, and say how much fell between."""

KEEP = 16_000


class ClippedOutput:
    """Output of any length, of which only the first and the last `KEEP` bytes are held."""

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
        return (self._head + omission_note(omitted) + self.tail).decode(errors="replace")


def omission_note(omitted: int) -> bytes:
    """Return the line that stands for `omitted` bytes, or nothing if there are none."""
    return f"\n[... {omitted} bytes omitted ...]\n".encode() if omitted else b""


def clipped(text: str) -> str:
    """Return `text`, without its middle if it is long."""
    clip = ClippedOutput()
    clip.add(text.encode(errors="replace"))
    return clip.text()
