"""An attempt while it has a worktree: what the code that does its work may use."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import trio

from ramet.ipc import messages as m
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Approval, Attempt, Task
from ramet.supervisor.log.transcript import SetupExited, SetupStarted
from ramet.supervisor.log.transcript_file import Transcript
from ramet.supervisor.models.gateway import Caller
from ramet.supervisor.scheduling.activity import Slot
from ramet.supervisor.scheduling.saving import safeguard, save
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.waits import Waits
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.taskfiles.data import relative
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.local import SetupFailed, workspace_of

NEEDS_FILE = "ramet-needs.json"
INPUT_FILE = "ramet-input.json"
_MAX_DENIALS = 20


class Run:
    def __init__(self, services: Services, attempt: Attempt, slot: Slot, waits: Waits) -> None:
        self.services = services
        self.journal = services.journal
        self.attempt = attempt
        self.slot = slot
        self.step = "its checkout"
        self.restored = False  # it had a worktree before, and this is a new one
        self.setup_failure: str | None = None
        self.may_go_on: Callable[[], bool] = lambda: False  # once it is paused
        # Another vendor's agent stays with its program and its login.
        external = (
            choose(self.journal.state.settings, attempt.task.spec, attempt.lane).is_external
            and attempt.task.spec.prompt
        )
        self.workspace = workspace_of(
            services.workspaces, str(attempt.number), movable=not (attempt.task.lead or attempt.restricted or external)
        )
        self.workspace.on_placed = lambda node: self.journal.record(e.AttemptPlaced(attempt.number, node))
        self.workspace.read_only, self.workspace.restricted = attempt.read_only, attempt.restricted
        self.calling: Caller | None = None
        self.transcript = Transcript.open(services.workspaces.session, attempt)
        self.on_close = ExitStack()
        self._waits = waits
        self._admitted = False

    @property
    def line(self) -> int:
        """The line into which its children merge."""
        return self.attempt.own_line

    @property
    def unread(self) -> list[e.MessageSent]:
        return self.attempt.task.messages[self.transcript.conversation.inbox :]

    @property
    def interrupted(self) -> bool:
        return any(message.interrupt for message in self.unread)

    @property
    def call(self) -> str:
        """Names the tool call that is under way, the same before and after a crash."""
        return f"{self.line}:{len(self.transcript.conversation.turns)}"

    @property
    def needs(self) -> list[Task]:
        return [self.journal.state.tasks[name] for name in self.attempt.task.spec.needs]

    def move(self, state: State, reason: str | None = None, result: str | None = None) -> None:
        self.journal.append(e.AttemptMoved(self.attempt.number, state, reason, result))

    async def until_interrupted(self) -> None:
        await self.journal.until(lambda: self.interrupted, self.attempt.task)

    async def enter_workspace(self) -> None:
        """Start a worker: on the files that the attempt left, or else on a checkout of its saved work."""
        self.workspace.granted = self.attempt.task.access
        await self._admit()
        if not await self.workspace.reenter():
            if self.workspace.filled:
                await self.checkpoint()
            self.restored = not self.transcript.fresh
            results = [
                {"id": need.id, "state": need.state, "result": need.attempt and need.attempt.result}
                for need in self.needs
            ]
            files = {NEEDS_FILE: json.dumps(results).encode()} if results else {}
            if (item := self.attempt.task.spec.item) is not None:
                files[INPUT_FILE] = json.dumps(relative(item, Path(self.journal.state.start.repository))).encode()
            try:
                await self.workspace.create(self.attempt.tip, files, self._log_setup)
            except SetupFailed as failure:
                # On an agent's own work, that may be the very thing that it is to mend.
                if self.attempt.task.spec.command or self.attempt.tip == self.attempt.base:
                    raise
                self.setup_failure = str(failure)
        self.workspace.worker.on_limit_exceeded = self.slot.timer.cancel
        alone = len(self.journal.state.tasks) == 1 or self.attempt.task.lead or self.attempt.read_only
        if not alone and not self.journal.state.start.in_place:
            self.workspace.worker.on_touched = partial(self.services.overlaps.report, self.attempt)
            crowd = min(len(self.journal.state.tasks), self.journal.state.settings.jobs)
            await self.workspace.worker.ask(m.Watch(self.attempt.base, crowd), m.Done, within=600)

    async def _admit(self) -> None:
        if not self._admitted:
            await self.services.admission.wait_for_room(self.services.workspaces.starts)
            self.on_close.enter_context(self.services.admission.counting(self.slot.is_held))
            self._admitted = True

    @asynccontextmanager
    async def command_turn(self) -> AsyncIterator[None]:
        """One of the places for a shell command, unless it is interrupted first. The wait counts against no timeout."""
        places, step, self.step = self.services.commands, self.step, "a place for its command (max_commands)"
        held = False

        async def take(waiting: trio.CancelScope) -> None:
            nonlocal held
            await places.acquire_on_behalf_of(self)
            held = True
            waiting.cancel()

        self.slot.stop_clock()
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(take, nursery.cancel_scope)
                await self.until_interrupted()
                nursery.cancel_scope.cancel()
            self.slot.start_clock()
            self.step = step
            yield
        finally:
            if held:
                places.release_on_behalf_of(self)

    def held_up(self, by: str | None) -> None:
        """A model call waits for other agents, or goes on. The wait counts against no timeout."""
        self.step = by or "the model"
        self.slot.stop_clock()
        if not by:
            self.slot.start_clock()

    async def _log_setup(self, step: SetupStarted | SetupExited) -> None:
        self.step = "the setup command"
        await self.transcript.record(step)

    def denials(self, failure: str) -> list[Denial]:
        """What the sandbox has just stopped, which is logged for the user. `failure` is a failed command's output."""
        found, task = self.workspace.denials(failure), self.attempt.task
        for what, setting in found:
            if len(task.denials) < _MAX_DENIALS and all(known.setting != setting for known in task.denials):
                self.journal.append(e.AccessDenied(self.attempt.number, what, setting))
        return found

    async def wait_for(self, children: Sequence[Task], over: Callable[[], bool], timeout: float) -> None:
        async with self.waiting(children=children):
            with trio.move_on_after(timeout):
                names = listing([child.id for child in children if not child.ending], 3)
                await self._waits.until(f"its children: {names}", over, self.attempt.task)
        self.step = "its children's work"

    async def wait_for_answer(self, approval: Approval) -> None:
        """Unlike a wait for review, this keeps the session running: the user has asked it to wait."""
        step = self.step
        async with self.waiting():
            self.step = one_line(f"approval {approval.number}: {approval.asked.questions[0].subject}")
            await self.journal.until(lambda: approval.decided or self.interrupted, self.attempt.task)
        self.step = step

    @asynccontextmanager
    async def waiting(self, state: State = State.WAITING, children: Sequence[Task] = ()) -> AsyncIterator[None]:
        """Hold no slot meanwhile, or parents could take them all and wait for ever."""
        self.slot.stop_clock()
        self.slot.give_up()
        self.workspace.rest()
        waits_for = tuple(child.id for child in children)
        self.journal.append(e.AttemptMoved(self.attempt.number, state, waits_for=waits_for))
        yield
        self.step = "a free slot"
        await self.slot.take()
        self.slot.start_clock()
        self.move(State.RUNNING)

    async def safeguard(self) -> None:
        """Before a step's result is logged, so that the log never tells of edits that a lost node took with it."""
        if self.workspace.node and not self.attempt.read_only:
            await safeguard(self.services, self.attempt, self.workspace)

    async def checkpoint(self) -> str:
        """Save in the middle of the work. Returns the commit, which is now the child's HEAD."""
        if refusal := await save(self.services, self.attempt, self.workspace, advance=True):
            raise TaskFailure(refusal)
        return self.attempt.tip

    def close(self) -> None:
        self.services.overlaps.forget(self.attempt)
        self.transcript.close()
        self.on_close.close()
