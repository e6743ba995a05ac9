"""One lane of a task, from its first attempt to its last. Each step follows from the state of the log.

No error leaves a lane unless the session's log has failed. After a shortage of the machine the step is taken again, or
the lane stalls. Any other error ends the attempt as `failed`, and the next step then saves its work.
"""

from collections.abc import Awaitable, Callable

import trio

from ramet.supervisor.errors import Cause, Shortage, Unavailable
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import FINAL, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.restacking import unlanded_below, wait_until_decided
from ramet.supervisor.models.pacing import Pacing
from ramet.supervisor.scheduling.activity import Activity
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.attempt import AttemptRunner
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.landing import Landing
from ramet.supervisor.scheduling.repair_turns import RepairTurns
from ramet.supervisor.scheduling.saving import WorkSaver
from ramet.supervisor.scheduling.starts import Start
from ramet.supervisor.scheduling.steps import Step, conflicts_to_repair, next_step
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.install_errors import CannotInstall

# The user's own git, as when it prunes, can make a command fail that succeeds a moment later.
_GIT_RETRIES = 2


class Lane:
    """Starts attempts, lands their work, and waits for the user, until no further attempt is due."""

    def __init__(
        self,
        task: Task,
        number: int,
        *,
        journal: Journal,
        slots: trio.Semaphore,
        pacing: Pacing,
        admission: Admission,
        repair_turns: RepairTurns,
        next_start: Callable[[Task, int], Awaitable[Start]],
        attempts: AttemptRunner,
        saver: WorkSaver,
        landing: Landing,
        board: StatusBoard,
    ) -> None:
        self._task = task
        self._number = number
        self._journal = journal
        self._slots = slots
        self._pacing = pacing
        self._repair_turns = repair_turns
        self._next_start = next_start
        self._attempts = attempts
        self._saver = saver
        self._landing = landing
        self._board = board
        self._admission = admission
        self._git_errors = 0

    async def drive(self) -> None:
        try:
            goes_on = True
            while goes_on:
                try:
                    goes_on = await self._take_step(self._latest)
                except Exception as error:
                    goes_on = await self._recover(self._attempts.explain(error))
        finally:
            self._end_repair_turn()

    @property
    def _latest(self) -> Attempt | None:
        return self._task.latest.get(self._number)

    async def _take_step(self, latest: Attempt | None) -> bool:
        """Take the lane's next step. Return False if it has none left."""
        if latest and (latest.state in FINAL or latest.state is State.MERGING):
            await self._saver.remove_leftover(latest)
        step = next_step(latest)
        if latest is None or step is Step.START:
            await self._take_repair_turn(latest)
            await self._work(None)
        elif step is Step.CONTINUE:
            await self._work(latest)
        elif step is Step.LAND:
            await self._land(latest)
        elif step is Step.AWAIT_REVIEW:
            await self._rest("your review", lambda: latest.state is not State.REVIEW, self._task)
        return step is not Step.END

    async def _recover(self, failure: Exception) -> bool:
        """Deal with the error of a step. Return False if the lane has no step left."""
        if isinstance(failure, Shortage):
            return await self._outlast(failure)
        if await self._saver.may_be_due_to_pruning(self._task, self._number):
            return True
        attempt = self._latest
        if isinstance(failure, GitError) and attempt and attempt.state is State.MERGING and not attempt.landed:
            self._git_errors += 1
            if self._git_errors <= _GIT_RETRIES:
                return True
        if attempt is None or attempt.again:
            attempt = await self._begin_without_a_start()
        had_ended = attempt.state in FINAL
        self._attempts.settle(attempt, failure)
        return not had_ended

    async def _outlast(self, shortage: Shortage) -> bool:
        """Wait for room, and stall if nothing is left that could make any. Return False if the lane has ended."""
        nudges = self._count_nudges()
        self._end_repair_turn()
        with self._board.waiting(self._task, self._number, "room on the machine"):
            if await self._admission.wait_after_shortage():
                return True
        attempt = self._latest
        if attempt is None:
            raise shortage  # the log can only stall an attempt, so the whole session pauses
        if next_step(attempt) is Step.END:
            return False  # its worktree is removed when the session stops, or by `gc`
        before = self._progress()
        outage = Unavailable(str(shortage), lambda: self._progress() != before, cause=Cause.MACHINE)
        await self._stall(attempt, str(shortage), outage, nudges)
        return True

    def _progress(self) -> tuple[int, int]:
        """Return a value that changes when a step of any task or a check finishes, either of which frees something."""
        checks = reversed(self._journal.state.checks.items())
        return self._admission.successes, next((number for number, check in checks if check.finished), 0)

    async def _take_repair_turn(self, refused: Attempt | None) -> None:
        if refused is None or refused.again not in (Again.MERGE, Again.RESTACK):
            return
        self._end_repair_turn()
        if refused.state is State.FAILED:
            with self._board.waiting(self._task, self._number, "the check of the work that it ran on"):
                await wait_until_decided(self._journal, refused)
        conflicts = conflicts_to_repair(refused)
        with self._board.waiting(self._task, self._number, f"another repair of {listing(conflicts, 3)}"):
            await self._repair_turns.take(refused)

    def _end_repair_turn(self) -> None:
        self._repair_turns.release(self._task, self._number)

    async def _work(self, paused: Attempt | None) -> None:
        """Run a new attempt, or the `paused` one, in a slot."""
        slots = None if self._task.lead else self._slots
        activity = Activity(slots, self._task.spec.timeout or self._journal.state.settings.timeout)
        await self._take_slot(activity)
        nudges = self._count_nudges()
        try:
            attempt = await self._begin(paused)
            outage = await self._attempts.run(attempt, activity)
        finally:
            activity.release_slot()
            self._journal.wake(None)
        if isinstance(outage, Shortage):
            await self._outlast(outage)
        elif attempt.state is State.PAUSED:
            await self._stall(attempt, attempt.reason or "`ramet resume`", outage, nudges)
        elif not attempt.again:
            self._admission.note_success()

    async def _take_slot(self, activity: Activity) -> None:
        """Take a slot, but hold none while `--limit` or a budget keeps the task from beginning."""
        await activity.take_slot()
        while reason := self._pacing.admit(self._task):
            activity.release_slot()
            await self._rest(reason, lambda: not self._pacing.holds_back(self._task), self._task)
            await activity.take_slot()

    async def _begin(self, paused: Attempt | None) -> Attempt:
        if paused:
            await self._heed_cancellation()
            self._journal.append(e.AttemptMoved(paused.number, State.RUNNING))
            return paused
        return await self._begin_at(await self._next_start(self._task, self._number))

    async def _begin_without_a_start(self) -> Attempt:
        """Begin an attempt whose start could not be worked out, so that it can fail. It has the lane's work so far."""
        if previous := self._latest:
            return await self._begin_at(Start(previous.base, previous.tip))
        base = self._journal.state.start.base
        return await self._begin_at(Start(base, self._task.added.sync or base))

    async def _begin_at(self, start: Start) -> Attempt:
        await self._heed_cancellation()
        number = self._attempts.free_number(self._task)
        self._journal.append(
            e.AttemptStarted(
                attempt=number,
                task=self._task.id,
                base=start.base,
                start=start.commit,
                lane=self._number,
                brief=start.brief,
                own_side=start.own_side,
                builds_on=self._work_below(start),
            )
        )
        return self._journal.state.attempts[number]

    def _work_below(self, start: Start) -> tuple[int, ...]:
        """Return the unlanded attempts in the base. One that keeps the last attempt's base keeps those too."""
        previous = self._latest
        if previous and previous.base == start.base:
            return tuple(below.number for below in unlanded_below(previous))
        return start.builds_on

    async def _heed_cancellation(self) -> None:
        """Start nothing if the log says that the task must stop. The cancellation itself is on its way."""
        if self._task.stop_reason:
            await trio.sleep_forever()

    async def _land(self, attempt: Attempt) -> None:
        nudges = self._count_nudges()
        try:
            with self._admission.counting_a_landing():
                await self._landing.land(attempt)
            self._admission.note_success()
        except Unavailable as outage:
            self._journal.append(e.Noticed(f"{self._task.id} cannot land yet: {outage}"))
            await self._stall(attempt, str(outage), outage, nudges)

    def _count_nudges(self) -> int:
        """Count the changes of settings and the user's messages. Each is worth another try after an outage."""
        from_user = sum(message.sender == "user" for message in self._task.messages)
        return self._journal.state.changes + from_user

    async def _stall(self, attempt: Attempt, what: str, outage: Unavailable | None, nudges_before: int) -> None:
        """Wait until another try is worthwhile, unless it already is because of a nudge during the last one."""

        def outage_is_over() -> bool:
            return outage is not None and outage.over()

        if self._count_nudges() == nudges_before and not outage_is_over():
            cause = outage.cause if outage else attempt.cause
            hosts = outage.hosts if isinstance(outage, CannotInstall) else ()
            self._journal.append(e.AttemptStalled(attempt.number, cause, what, hosts))
        await self._rest(what, lambda: not attempt.stalled or outage_is_over())

    async def _rest(self, what: str, over: Callable[[], bool], about: Task | None = None) -> None:
        """Wait for the user, and meanwhile keep no other task from its repair, or from landing."""
        self._end_repair_turn()
        self._repair_turns.release_ancestors(self._task)
        self._journal.wake(None)
        with self._board.waiting(self._task, self._number, what):
            await self._journal.until(over, about)
