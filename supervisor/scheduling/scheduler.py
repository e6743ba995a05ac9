"""The session's tasks: adding, messaging and cancelling them."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial

import trio

from ramet.supervisor.agents.observers.consulting import Observers
from ramet.supervisor.approvals.queue import ApprovalQueue
from ramet.supervisor.checkpoint.writing import Checkpoint
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.extensions.servers import Servers
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.queues import Queues
from ramet.supervisor.models.budget import Budget
from ramet.supervisor.models.gateway import Gateway
from ramet.supervisor.models.pacing import Pacing
from ramet.supervisor.publish.each import Requests
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.driver import Driver
from ramet.supervisor.scheduling.overlaps import Overlaps
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.resources import WorkspaceFactory


class Scheduler:
    def __init__(self, journal: Journal, workspaces: WorkspaceFactory, models: Gateway) -> None:
        checks = Checks(journal, workspaces)
        queues = Queues(journal, workspaces, checks, self._start_soon, self._is_coming)
        slots = trio.Semaphore(journal.state.settings.jobs)
        commands = trio.CapacityLimiter(
            journal.state.settings.max_commands
            or max(16, 2 * (os.cpu_count() or 1), workspaces.settings.jobs * bool(workspaces.settings.cluster))
        )
        root = workspaces.repo.root
        approval_queue, hooks, servers = (
            ApprovalQueue(journal, root),
            Hooks(journal, root),
            Servers(journal, workspaces.session, root),
        )
        self.services = Services(
            journal,
            workspaces,
            slots,
            commands,
            Admission(workspaces.session.path),
            checks,
            queues,
            models,
            Budget(journal.state),
            Pacing(journal.state),
            Observers(journal.state.settings, lambda: self.services, self._start_soon),
            Requests(workspaces.repo, journal.state),
            Checkpoint(journal, workspaces, self.runs),
            Overlaps(journal),
            approval_queue,
            hooks,
            servers,
            self,
        )
        self.begun = trio.Event()
        self.held_open = False  # a client may add more tasks, so it does not stop when it has none
        self._journal = journal
        self._nursery: trio.Nursery | None = None
        self._drivers: dict[Task, Driver] = {}

    async def run(self, tasks: Sequence[Task]) -> None:
        """Carry `tasks` on from the state of the log, until each has ended or all that are left wait for the user.

        Those, and all of them on cancellation, are paused.
        """
        self._drivers = {task: Driver(self.services, task) for task in tasks if not task.ending}
        async with trio.open_nursery() as nursery:
            self._nursery = nursery
            try:
                self.services.queues.open()
                for task in list(self._drivers):
                    self._start_soon(partial(self._drive, task))
                    await trio.lowlevel.checkpoint()  # so that they line up for slots in order
                self.begun.set()
                await self._journal.until(self._at_rest)
            finally:
                self._nursery = None
                nursery.cancel_scope.cancel()

    async def commit(self, events: Iterable[e.Event]) -> None:
        """Record a decision, and take up the tasks that it adds, reopens or releases."""
        if not self._nursery:
            raise RametError("The session is stopping. Try again when it has stopped.")
        for event in events:
            task = self._journal.append(event)
            if task and not isinstance(event, e.MessageSent | e.ApprovalDecided):
                self._take_up(task)
        await self._journal.sync()

    async def send(self, message: e.MessageSent, *, reopen: bool = False) -> None:
        task = self._journal.state.tasks[message.task]
        if (reopen and task.ending) or (task.interactive and (task.ending or task.state is State.REVIEW)):
            await self.commit(decisions.follow_up(task, message))
        elif task.interactive:
            self._journal.append(message)
        elif task.spec.command:
            raise BadInput(f'"{task.id}" runs a command, which cannot read messages. It can be cancelled.')
        elif task.cancel or task.settled or task.state in (State.MERGING, State.REVIEW):
            hint = " --reopen gives it a follow-up." if task.ending and message.sender == "user" else ""
            raise RametError(f'"{task.id}" has finished ({task.state}), so the message was not delivered.{hint}')
        else:
            self._journal.append(message)
        if message.sender == "user":
            news = f'The user sent your child "{task.id}" this message: {one_line(message.text, 2000)}'
            for event in decisions.tell_parent(task, news):
                self._journal.append(event)
        await self._journal.sync()

    async def cancel(self, doomed: Mapping[Task, Sequence[e.Event]]) -> None:
        """Carry out a decision to cancel. Returns once the processes are dead. Saving follows."""
        for task, events in doomed.items():
            for event in events:
                self._journal.append(event)
            self._take_up(task)
        if doomed:
            try:
                with trio.CancelScope(shield=True):
                    await self._journal.sync()
            finally:
                for task in doomed.keys() & self._drivers.keys():
                    self._drivers[task].scope.cancel()
        for task in doomed:
            await self._until_dead(task)

    async def end(self, tasks: Sequence[Task], reason: str, *, by_name: bool = False) -> None:
        """Cancel, and wait until the work is saved too."""
        await self.cancel(decisions.cancel(tasks, reason, by_name=by_name))
        for task in tasks:
            self._take_up(task)
            await self._until_ended(task)

    async def dismiss(self, child: Task) -> None:
        """A parent's cancel, which also writes off a child that ended without landing."""
        await self.end([child], "cancelled by its parent", by_name=True)
        if child.state in NOT_LANDED:
            await self._journal.record(decisions.write_off(child, "dismissed by its parent"))
        elif child.state is State.MERGED:
            raise RametError(f'"{child.id}" is already merged. To undo its work, take it in and revert it.')

    def runs(self, task: Task) -> list[Run]:
        lanes = self._drivers[task].lanes.values() if task in self._drivers else ()
        return [lane.run for lane in lanes if lane.run]

    def step(self, task: Task) -> str | None:
        """What the task is waiting on at this moment."""
        driver = self._drivers.get(task)
        if driver is None:
            return None
        lane = driver.lanes.get(task.attempt.lane if task.attempt else 1)
        if what := driver.waits.what or (lane and lane.waits.what):
            return what
        if lane and lane.run:
            short = lane.run.workspace.pid is None and task.state is State.RUNNING and self.services.admission.shortage
            return lane.run.workspace.lacking or short or lane.run.step
        if task.state is State.MERGING:
            asked = (
                one.task.observer
                for one in (task.attempt.consulted if task.attempt else ())
                if one.state is State.RUNNING
            )
            return next((f"the {role}" for role in asked), None) or self.services.queues.step(task)
        return "a free slot" if task.state in (State.QUEUED, State.PAUSED) else None

    def _at_rest(self) -> bool:
        state = self._journal.state
        if self.held_open or not self.quiet:
            return False
        return not state.settings.wait_for_approval or not any(
            one.attempt.task in self._drivers for one in state.waiting_approvals
        )

    @property
    def quiet(self) -> bool:
        """Whether nothing goes on without the user."""
        return not self.services.queues.busy and all(driver.blocked for driver in self._drivers.values())

    def _is_coming(self, task: Task) -> bool:
        return task in self._drivers and not self._drivers[task].blocked and not task.settled

    def _take_up(self, task: Task) -> None:
        if not task.ending and task not in self._drivers and self._nursery:
            self._drivers[task] = Driver(self.services, task)
            self._start_soon(partial(self._drive, task))

    async def _drive(self, task: Task) -> None:
        try:
            await self._drivers[task].drive()
        finally:
            del self._drivers[task]
            self._journal.wake(task)
        for event in decisions.next_turn(task):
            self._journal.append(event)
        self._take_up(task)  # in case it was reopened while its ending went to disk

    async def _until_dead(self, task: Task) -> None:
        await self._journal.until(lambda: task.settled or task not in self._drivers, task)

    async def _until_ended(self, task: Task) -> None:
        await self._journal.until(lambda: task.ending, task)

    def _start_soon(self, job: Callable[[], Awaitable[None]]) -> None:
        """Once the session is stopping, whoever asks is about to be cancelled too."""
        if self._nursery:
            self._nursery.start_soon(job)
