"""The session's tasks: starting, messaging and cancelling them, and knowing when nothing more can be done.

Each task that has not ended is driven by a Trio task of its own. The scheduler holds only that task's cancel scope.
All else is in the log, so a command works by appending events and waking whoever waits for them.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

import trio

from ramet.supervisor.errors import RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.pacing import Pacing
from ramet.supervisor.scheduling import decisions
from ramet.supervisor.scheduling.repair_turns import RepairTurns
from ramet.supervisor.scheduling.waiting import Needs, Wait, waits_of

Drive = Callable[[Task, trio.CancelScope], Awaitable[None]]
Job = Callable[[], Awaitable[None]]


class Scheduler:
    """Runs the tasks of one session. Its commands serve the control socket, parent agents and plans alike."""

    def __init__(self, journal: Journal, pacing: Pacing, repair_turns: RepairTurns) -> None:
        self.slots = trio.Semaphore(journal.state.settings.jobs)
        self.begun = trio.Event()  # set once it takes commands
        self.held_open = False  # a client may add more tasks, so it does not stop when it has none
        self._journal = journal
        self._pacing = pacing
        self._repair_turns = repair_turns
        self._slot_count = self.slots.value
        self._running: tuple[trio.Nursery, Drive] | None = None
        self._scopes: dict[Task, trio.CancelScope] = {}  # of the tasks that are being driven
        self._jobs = 0

    async def run(self, tasks: Sequence[Task], *, drive: Drive, on_start: Callable[[], None]) -> None:
        """Carry `tasks` on from the state of the log, until each has ended or all that are left wait for the user.

        Those that are left are paused, and so are all of them if this is cancelled.
        """
        self._scopes = {task: trio.CancelScope() for task in tasks if not task.ending}
        self._repair_turns.restore(self._scopes)
        async with trio.open_nursery() as nursery:
            self._running = (nursery, drive)
            try:
                on_start()
                for task in list(self._scopes):
                    nursery.start_soon(self._drive, task, drive)
                    await trio.lowlevel.checkpoint()  # so that they line up for slots in order
                self.begun.set()
                await self._journal.until(self._may_stop)
            finally:
                self._running = None
                nursery.cancel_scope.cancel()

    def start_job(self, job: Job) -> None:
        """Run `job` beside the tasks, and do not stop before it has finished.

        Once the session is stopping nothing is started, since whoever asks is about to be cancelled too.
        """
        if self._running:
            nursery, _ = self._running
            self._jobs += 1
            nursery.start_soon(self._run_job, job)

    @property
    def quiet(self) -> bool:
        """Whether nothing goes on without the user, and no agent is waiting for an answer."""
        # A lane that holds a slot is about to move, even where the log does not show that yet.
        if self._jobs or self.slots.value < self._slot_count:
            return False
        for task in self._scopes:
            waits = self._waits_of(task)
            if not waits or any(wait.holds_an_agent for wait in waits):
                return False
        return True

    def is_driven(self, task: Task) -> bool:
        return task in self._scopes

    def is_coming(self, task: Task) -> bool:
        """Return whether the task is on its way to a merge queue, and waits for no other task and no decision."""
        if task not in self._scopes or task.settled or task.awaits_verdict or self._repair_turns.holds_up(task):
            return False
        waits = self._waits_of(task)
        return not waits or any(wait.needs in (Needs.APPROVAL, Needs.MESSAGE) for wait in waits)

    async def commit(self, events: Iterable[e.Event]) -> None:
        """Record a decision, and take up the tasks that it adds, reopens or releases."""
        if not self._running:
            raise RametError("The session is stopping. Try again when it has stopped.")
        for event in events:
            task = self._journal.append(event)
            if task and not isinstance(event, e.MessageSent | e.ApprovalDecided):
                self._take_up(task)
        await self._journal.sync()

    async def send(self, message: e.MessageSent, *, reopen: bool = False) -> None:
        """Deliver a message. With `reopen`, a task that has ended gets it as a follow-up."""
        task = self._journal.state.tasks[message.task]
        if decisions.opens_a_turn(task, reopen=reopen):
            await self.commit(decisions.follow_up(task, message))
        else:
            decisions.require_reachable(task, message)
            self._journal.append(message)
        for event in decisions.tell_parent_of_message(task, message):
            self._journal.append(event)
        await self._journal.sync()

    async def cancel(self, decided: Mapping[Task, Sequence[e.Event]]) -> None:
        """Carry out a decision to cancel. Return once the processes are dead. Their work is saved after that."""
        if not decided:
            return
        for task, events in decided.items():
            for event in events:
                self._journal.append(event)
            self._take_up(task)
        try:
            with trio.CancelScope(shield=True):
                await self._journal.sync()
        finally:
            for task in decided.keys() & self._scopes.keys():
                self._scopes[task].cancel()
        for task in decided:
            await self._until_dead(task)

    async def end(self, tasks: Sequence[Task], reason: str, *, by_name: bool = False) -> None:
        """Cancel the tasks, and wait until their work is saved too."""
        await self.cancel(decisions.cancel(tasks, reason, by_name=by_name))
        for task in tasks:
            self._take_up(task)
            await self._until_ended(task)

    async def dismiss(self, child: Task, reason: str = "") -> None:
        """Cancel a child for its parent. One that has ended without landing is written off."""
        await self.end([child], decisions.with_reason("cancelled by its parent", reason), by_name=True)
        if child.state in NOT_LANDED:
            await self._journal.record(
                decisions.write_off(child, decisions.with_reason("dismissed by its parent", reason))
            )
        elif child.state is State.MERGED:
            raise RametError(f'"{child.id}" is already merged. To undo its work, take it in and revert it.')

    def _waits_of(self, task: Task) -> list[Wait]:
        return waits_of(self._journal.state, task, self._pacing.admitted)

    def _may_stop(self) -> bool:
        if self.held_open or not self.quiet:
            return False
        state = self._journal.state
        if not state.settings.wait_for_approval:
            return True
        return not any(approval.attempt.task in self._scopes for approval in state.waiting_approvals)

    def _take_up(self, task: Task) -> None:
        if self._running and not task.ending and task not in self._scopes:
            nursery, drive = self._running
            self._scopes[task] = trio.CancelScope()
            nursery.start_soon(self._drive, task, drive)

    async def _drive(self, task: Task, drive: Drive) -> None:
        try:
            await drive(task, self._scopes[task])
        finally:
            del self._scopes[task]
            for lane in task.latest:
                self._repair_turns.release(task, lane)
            self._journal.wake(task)
        for event in decisions.next_turn(task):
            self._journal.append(event)
        self._take_up(task)  # in case it was reopened while its ending went to disk
        if self._journal.state.settings.max_open_prs:
            await self._offer_free_places()

    async def _offer_free_places(self) -> None:
        """Wake the tasks that `max_open_prs` has held back, in their order, as long as there is room for one."""
        for task in list(self._scopes):
            if not self._pacing.has_room_for_a_pull_request:
                return
            if not task.attempts:
                self._journal.wake(task)
                await trio.lowlevel.checkpoint()

    async def _run_job(self, job: Job) -> None:
        try:
            await job()
        finally:
            self._jobs -= 1
            self._journal.wake(None)

    async def _until_dead(self, task: Task) -> None:
        await self._journal.until(lambda: task.settled or task not in self._scopes, task)

    async def _until_ended(self, task: Task) -> None:
        await self._journal.until(lambda: task.ending, task)
