"""An attempt while it has a worktree: what the command or agent that does its work may use."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Protocol

import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Approval, Attempt, Task
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.scheduling.activity import Activity
from ramet.supervisor.scheduling.inbox import Inbox
from ramet.supervisor.scheduling.worktree import AttemptWorktree
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.workspace import ExtraAccess

if TYPE_CHECKING:
    from ramet.supervisor.models.gateway import Caller


class Work(Protocol):
    """What an attempt does in its worktree: a command, or an agent."""

    @property
    def begins_in_worktree(self) -> bool:
        """Whether its worktree is entered before it begins. If not, that happens when it first needs its files."""

    @property
    def extra_access(self) -> ExtraAccess:
        """What it needs in its sandbox, beyond what the task has."""

    async def work(self) -> str:
        """Do the work, and return its result. An agent is called again if its worker dies and is replaced."""


class Run:
    """The live parts of one attempt, and the ways in which it can wait."""

    def __init__(
        self, journal: Journal, attempt: Attempt, activity: Activity, transcript: Transcript, worktree: AttemptWorktree
    ) -> None:
        self.journal = journal
        self.attempt = attempt
        self.activity = activity
        self.transcript = transcript
        self.worktree = worktree
        self.inbox = Inbox(journal, attempt.task, transcript.conversation)
        self.calling: Caller | None = None  # the model call whose reply is arriving
        self.on_close = ExitStack()  # unwound once its sandbox is dead

    @property
    def call_id(self) -> str:
        """A name for the tool call that is under way, which is the same before and after a crash."""
        chain = self.attempt.conversation_chain
        # A rewound conversation comes to the same lengths again, with other calls.
        first = next((attempt for attempt in reversed(chain) if attempt.follows_rewind), chain[0])
        return f"{first.number}:{len(self.transcript.conversation.turns)}"

    async def wait_for_children(
        self, children: Sequence[Task], over: Callable[[], bool], timeout: float, *, any_one: bool
    ) -> None:
        unfinished = [child for child in children if not child.ending]
        async with self.waiting(children=unfinished, any_one=any_one):
            self.activity.step = f"its children: {listing([child.id for child in unfinished], 3)}"
            with trio.move_on_after(timeout):
                await self.journal.until(over, self.attempt.task)
        self.activity.step = "its children's work"

    async def wait_for_answer(self, approval: Approval) -> None:
        """Wait until the user decides or interrupts. Unlike a wait for review, this keeps the session running."""
        step = self.activity.step
        async with self.waiting():
            self.activity.step = one_line(f"approval {approval.number}: {approval.asked.questions[0].subject}")
            await self.journal.until(lambda: approval.decided or self.inbox.interrupted, self.attempt.task)
        self.activity.step = step

    @asynccontextmanager
    async def waiting(
        self, state: State = State.WAITING, children: Sequence[Task] = (), *, any_one: bool = False
    ) -> AsyncIterator[None]:
        """Hold no slot during the block, or parents could take them all and wait for ever."""
        self.activity.stop_clock()
        self.activity.release_slot()
        self.worktree.workspace.release_room()
        waits_for = tuple(child.id for child in children)
        self.journal.append(e.AttemptMoved(self.attempt.number, state, waits_for=waits_for, waits_for_any=any_one))
        yield
        self.activity.step = "a free slot"
        await self.activity.take_slot()
        self.activity.start_clock()
        self.journal.append(e.AttemptMoved(self.attempt.number, State.RUNNING))
