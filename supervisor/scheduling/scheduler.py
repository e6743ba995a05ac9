"""The session's tasks: adding, messaging and cancelling them."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import trio

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Task
from ramet.supervisor.log.states import FINAL, NOT_LANDED, State
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.queue import Queues
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.scheduling.driver import Driver
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.site import Site


class Scheduler:
    def __init__(self, journal: Journal, site: Site, models: Gateway) -> None:
        checks = Checks(journal, site)
        queues = Queues(journal, site, checks, self._start_soon)
        self.services = Services(
            journal, site, trio.Semaphore(journal.state.settings.jobs), checks, queues, models, self
        )
        self._journal = journal
        self._nursery: trio.Nursery | None = None
        self._drivers = {task: Driver(self.services, task) for task in journal.state.tasks.values() if not task.ending}

    async def run(self) -> None:
        """Carry on from the state of the log until no task is left. Cancellation pauses them all."""
        async with trio.open_nursery() as self._nursery:
            try:
                self.services.queues.open()
                for task in list(self._drivers):
                    self._start_soon(partial(self._drive, task))
                    await trio.lowlevel.checkpoint()  # so that they line up for slots in order
                await self._journal.until(lambda: not self._drivers and not self.services.queues.busy)
            finally:
                self._nursery = None

    async def add(self, spec: TaskSpec, line: int = e.ROOT) -> None:
        if not self._nursery:
            raise RametError("The session is ending and takes no more tasks.")
        self._journal.append(e.TaskAdded(spec, line))
        task = self._journal.state.tasks[spec.id]
        self._drivers[task] = Driver(self.services, task)
        self._start_soon(partial(self._drive, task))
        await self._journal.sync()

    async def send(self, task: Task, text: str, *, sender: str, interrupt: bool) -> None:
        if task.spec.command:
            raise BadInput(f'"{task.id}" runs a command, which cannot read messages. It can be cancelled.')
        if task.cancel or task.state in FINAL or task.state is State.MERGING:
            raise RametError(f'"{task.id}" has finished ({task.state}), so the message was not delivered.')
        self._journal.append(e.MessageSent(task.id, sender, text, interrupt))
        if sender == "user":
            self._tell_parent(task, f'The user sent your child "{task.id}" this message: {one_line(text, 2000)}')
        await self._journal.sync()

    async def cancel(self, tasks: Iterable[Task], reason: str, *, by_name: bool) -> list[Task]:
        """Returns, with those that it was not too late for, once their processes are dead. Saving follows."""
        chosen = dict.fromkeys(task for task in tasks if not task.settled)
        doomed = {member: None for task in chosen for member in task.family() if not member.settled}
        for task in doomed:
            if not task.cancel:
                why = reason if task in chosen else "its parent was cancelled"
                self._journal.append(e.CancelRequested(task.id, why, by_name))
        try:
            with trio.CancelScope(shield=bool(doomed)):
                await self._journal.sync()
        finally:
            for task in doomed:
                if driver := self._drivers.get(task):
                    driver.scope.cancel()
        for task in doomed:
            await self._until_dead(task)
        return list(chosen)

    async def _until_dead(self, task: Task) -> None:
        await self._journal.until(lambda: task.settled or task not in self._drivers, task)

    async def cancel_for_user(self, tasks: list[Task], *, by_name: bool) -> list[Task]:
        for task in tasks:
            if not task.settled and not task.cancel and task.parent not in tasks:
                self._tell_parent(task, f'The user cancelled your child "{task.id}". Its work will not be merged.')
        return await self.cancel(tasks, "cancelled by the user", by_name=by_name)

    async def dismiss(self, child: Task) -> None:
        """A parent's cancel, which also writes off a child that ended without landing."""
        await self.cancel([child], "cancelled by its parent", by_name=True)
        await self._journal.until(lambda: child.ending, child)
        assert child.ending
        if child.state in NOT_LANDED:
            reason = f"dismissed by its parent after it ended as {child.state}: {child.reason}"
            await self._journal.record(e.TaskEnded(child.id, State.DISCARDED, child.ending.attempt, reason))
        elif child.state is State.MERGED:
            raise RametError(f'"{child.id}" is already merged. To undo its work, take it in and revert it.')

    def runs(self, task: Task) -> list[Run]:
        return self._drivers[task].runs if task in self._drivers else []

    def step(self, task: Task) -> str | None:
        """What the task is waiting on at this moment."""
        if runs := self.runs(task):
            return runs[0].step
        if task.state is State.MERGING:
            return self.services.queues.step(task)
        return "a free slot" if task.state is State.QUEUED else None

    async def _drive(self, task: Task) -> None:
        try:
            await self._drivers[task].drive()
        finally:
            del self._drivers[task]
            self._journal.wake(task)

    def _start_soon(self, job: Callable[[], Awaitable[None]]) -> None:
        """Once the session is stopping, whoever asks is about to be cancelled too."""
        if self._nursery:
            self._nursery.start_soon(job)

    def _tell_parent(self, task: Task, text: str) -> None:
        if task.parent and not task.parent.settled:
            self._journal.append(e.MessageSent(task.parent.id, "ramet", text))
