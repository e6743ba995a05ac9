"""Reading an attempt's transcript, and adding to it."""

import trio

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.log.transcript import Conversation, Step
from ramet.supervisor.log.writer import Writer

# Syncs that run side by side share the file system's journal commit. This bounds their threads.
_SYNC_THREADS = trio.CapacityLimiter(32)


def inherited(folder: SessionFolder, attempt: Attempt) -> Conversation:
    """The conversation that an agent's attempt takes over from the earlier ones of its lane."""
    conversation = Conversation()
    if not attempt.task.spec.command:
        for earlier in attempt.chain[:-1]:
            for entry in folder.transcript_reader(earlier).new_entries():
                conversation.apply(entry.event)
    return conversation


class Transcript:
    """The file and the conversation change together."""

    def __init__(self, writer: Writer, conversation: Conversation, own: tuple[Step, ...] = ()) -> None:
        self.conversation = conversation
        self._writer = writer
        self._inherited = len(conversation.turns)
        for step in own:
            self.conversation.apply(step)

    @classmethod
    def open(cls, folder: SessionFolder, attempt: Attempt) -> "Transcript":
        conversation, reader = inherited(folder, attempt), folder.transcript_reader(attempt)
        own = tuple(entry.event for entry in reader.new_entries())
        return cls(Writer(reader, _SYNC_THREADS), conversation, own)

    @property
    def fresh(self) -> bool:
        """Whether this attempt has yet to add a turn."""
        return len(self.conversation.turns) == self._inherited

    async def record(self, step: Step) -> None:
        """Log `step` ahead of its effect."""
        self.append(step)
        await self.sync()

    def append(self, step: Step) -> None:
        self.conversation.apply(self._writer.append(step).event)

    async def sync(self) -> None:
        await self._writer.sync()

    def close(self) -> None:
        self._writer.close()
