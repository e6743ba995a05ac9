"""An attempt while it has a worktree: what the code that does its work may use."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Attempt, Task
from ramet.supervisor.log.states import State
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.merge.history import work_message
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.slot import Slot
from ramet.supervisor.text import listing, tail
from ramet.supervisor.worktrees.workspace import Workspace


class Run:
    def __init__(self, services: Services, attempt: Attempt, slot: Slot) -> None:
        self.services = services
        self.journal = services.journal
        self.attempt = attempt
        self.slot = slot
        self.step = "its checkout"
        self.workspace = Workspace(services.site, str(attempt.number))
        self.transcript = Transcript(services.site.session.transcript(self.journal.state, attempt))

    @property
    def line(self) -> int:
        """The line into which its children merge."""
        return self.attempt.number

    @property
    def unread(self) -> list[e.MessageSent]:
        return self.attempt.task.messages[self.transcript.conversation.inbox :]

    def move(self, state: State, reason: str | None = None, result: str | None = None) -> None:
        self.journal.append(e.AttemptMoved(self.attempt.number, state, reason, result))

    @asynccontextmanager
    async def waiting(self, children: Sequence[Task]) -> AsyncIterator[None]:
        """Hold no slot meanwhile, or parents could take them all and wait for ever."""
        self.slot.stop_clock()
        self.slot.give_up()
        self.step = f"its children: {listing([child.id for child in children if not child.ending], 3)}"
        self.move(State.WAITING)
        yield
        self.step = "a free slot"
        await self.slot.take()
        self.slot.start_clock()
        self.move(State.RUNNING)
        self.step = "its children's work"

    def snapshot_request(self, *, advance: bool = False, final: bool = False) -> m.Snapshot:
        return m.Snapshot(self.attempt.tip, work_message(self.journal.state, self.attempt), advance, final)

    async def save(self, *, advance: bool = False, final: bool = False) -> str | None:
        """Put all that the child has written under refs. Returns the reason, if it must not be merged."""
        saved = await self.workspace.snapshot(self.snapshot_request(advance=advance, final=final))
        await self.keep(saved.commit, saved.extras)
        return tail(saved.refusal) if saved.refusal else None

    async def checkpoint(self) -> str:
        """Save in the middle of the work. Returns the commit, which is now the child's HEAD."""
        if refusal := await self.save(advance=True):
            raise TaskFailure(refusal)
        return self.attempt.tip

    async def keep(self, commit: str, extras: dict[str, str]) -> None:
        """Make `commit`, a descendant of the attempt's work so far, its saved work."""
        extras = {name: tip for name, tip in extras.items() if tip not in self.attempt.extras}
        if commit == self.attempt.tip and not extras:
            return
        state = self.journal.state
        refs = {state.attempt_ref(self.attempt): commit} | {
            state.extra_ref(self.attempt, tip): tip for tip in extras.values()
        }
        with trio.CancelScope(shield=True):
            # A ref that only protects objects harms nothing if its record is lost. A record without its ref would lie.
            await run_sync(self.services.site.repo.set_refs, refs)
            await self.journal.record(e.WorkSaved(self.attempt.number, commit, extras))
