"""An attempt while it has a worktree: what the code that does its work may use."""

import json
from collections.abc import Callable, Sequence
from functools import partial

import trio

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.scheduling.saving import save
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.slot import Slot
from ramet.supervisor.scheduling.waits import Waits
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.workspace import Workspace

NEEDS_FILE = "ramet-needs.json"


class Run:
    def __init__(self, services: Services, attempt: Attempt, slot: Slot, waits: Waits) -> None:
        self.services = services
        self.journal = services.journal
        self.attempt = attempt
        self.slot = slot
        self.step = "its checkout"
        self.restored = False  # it had a worktree before, and this is a new one
        self.may_go_on: Callable[[], bool] = lambda: False  # once it is paused
        self.workspace = Workspace(services.site, str(attempt.number))
        self.transcript = Transcript.open(services.site.session, attempt)
        self._waits = waits

    @property
    def line(self) -> int:
        """The line into which its children merge."""
        return self.attempt.own_line

    @property
    def unread(self) -> list[e.MessageSent]:
        return self.attempt.task.messages[self.transcript.conversation.inbox :]

    @property
    def needs(self) -> list[Task]:
        return [self.journal.state.tasks[name] for name in self.attempt.task.spec.needs]

    def move(self, state: State, reason: str | None = None, result: str | None = None) -> None:
        self.journal.append(e.AttemptMoved(self.attempt.number, state, reason, result))

    async def enter_workspace(self) -> None:
        """Start a worker: on the files that the attempt left, or else on a checkout of its saved work."""
        if not await self.workspace.reenter():
            if self.workspace.filled:
                await self.checkpoint()
            self.restored = not self.transcript.fresh
            results = [
                {"id": need.id, "state": need.state, "result": need.attempt and need.attempt.result}
                for need in self.needs
            ]
            await self.workspace.create(self.attempt.tip, {NEEDS_FILE: json.dumps(results).encode()} if results else {})
        if len(self.journal.state.tasks) > 1 and not self.attempt.task.lead:
            self.workspace.worker.on_touched = partial(self.services.overlaps.report, self.attempt)
            crowd = min(len(self.journal.state.tasks), self.journal.state.settings.jobs)
            await self.workspace.worker.ask(m.Watch(self.attempt.base, crowd), m.Done, within=600)

    async def wait_for(self, children: Sequence[Task], over: Callable[[], bool], timeout: float) -> None:
        """Hold no slot meanwhile, or parents could take them all and wait for ever."""
        self.slot.stop_clock()
        self.slot.give_up()
        self.move(State.WAITING)
        with trio.move_on_after(timeout):
            names = listing([child.id for child in children if not child.ending], 3)
            await self._waits.until(f"its children: {names}", over, self.attempt.task)
        self.step = "a free slot"
        await self.slot.take()
        self.slot.start_clock()
        self.move(State.RUNNING)
        self.step = "its children's work"

    async def checkpoint(self) -> str:
        """Save in the middle of the work. Returns the commit, which is now the child's HEAD."""
        if refusal := await save(self.services, self.attempt, self.workspace, advance=True):
            raise TaskFailure(refusal)
        return self.attempt.tip

    def close(self) -> None:
        self.services.overlaps.forget(self.attempt)
        self.transcript.close()
