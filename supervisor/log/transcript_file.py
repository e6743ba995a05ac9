"""A running attempt's transcript, and its conversation, which change together."""

from pathlib import Path

from ramet.supervisor.log.transcript import Conversation, Step
from ramet.supervisor.log.writer import Writer


class Transcript:
    def __init__(self, path: Path) -> None:
        self.conversation = Conversation()
        self._writer = Writer(path)

    async def record(self, step: Step) -> None:
        """Log `step` ahead of its effect."""
        self.append(step)
        await self.sync()

    def append(self, step: Step) -> None:
        self._writer.append(step)
        self.conversation.apply(step)

    async def sync(self) -> None:
        await self._writer.sync()

    def close(self) -> None:
        self._writer.close()
