"""One lane of a task, from its first attempt to its last. Each step follows from the state of the log."""

from collections.abc import Callable
from contextlib import ExitStack

import trio

from ramet.supervisor.errors import Unavailable
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import FINAL, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling.activity import Slot
from ramet.supervisor.scheduling.attempt import carry_out, free_number
from ramet.supervisor.scheduling.landing import land
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.saving import save_and_remove
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.starts import next_start
from ramet.supervisor.scheduling.waits import Waits
from ramet.supervisor.text import listing


class Lane:
    def __init__(self, services: Services, task: Task, number: int) -> None:
        self.run: Run | None = None
        self.waits = Waits(services.journal)
        self._services = services
        self._journal = services.journal
        self._task = task
        self._number = number
        self._turn = ExitStack()

    async def drive(self) -> None:
        with self._turn:
            while True:
                attempt = self._task.latest.get(self._number)
                if attempt and (attempt.state in FINAL or attempt.state is State.MERGING):
                    await save_and_remove(self._services, attempt)
                if attempt is None or attempt.again:
                    await self._take_turn(attempt)
                    await self._work(None)
                elif attempt.state is State.PAUSED:
                    await self._work(attempt)
                elif attempt.state is State.MERGING:
                    await self._land(attempt)
                elif attempt.state is State.REVIEW:
                    await self._rest("your review", _has_left(attempt, State.REVIEW), self._task)
                else:
                    return

    async def _land(self, attempt: Attempt) -> None:
        prods = self._prods()
        try:
            await land(self._services, attempt)
        except Unavailable as error:
            self._journal.append(e.Noticed(f"{self._task.id} cannot land yet: {error}"))
            await self._stall(attempt, str(error), self._or_prodded(error.over, prods))

    async def _stall(self, attempt: Attempt, what: str, over: Callable[[], bool]) -> None:
        if not over():
            self._journal.append(e.AttemptStalled(attempt.number))
        await self._rest(what, over)

    def _prods(self) -> int:
        return self._journal.state.changes + sum(message.sender == "user" for message in self._task.messages)

    def _or_prodded(self, over: Callable[[], bool], before: int) -> Callable[[], bool]:
        """A change of settings or a message from the user, since the last try began, is worth another."""
        return lambda: self._prods() > before or over()

    async def _rest(self, what: str, over: Callable[[], bool], about: Task | None = None) -> None:
        self._turn.close()
        await self.waits.until(what, over, about)

    async def _take_turn(self, refused: Attempt | None) -> None:
        """Repairs of the same file go one after another. Side by side, all but one would conflict again."""
        if refused and refused.again is Again.MERGE:
            self._turn.close()
            wanted = {(self._task.line, path) for path in refused.conflicts}
            taken = self._services.repairing
            while wanted & taken:
                await self.waits.until(f"another repair of {listing(refused.conflicts, 3)}", lambda: not wanted & taken)
            taken |= wanted
            self._turn.callback(self._journal.wake, None)
            self._turn.callback(taken.difference_update, wanted)

    async def _work(self, paused: Attempt | None) -> None:
        slot = Slot(
            None if self._task.lead else self._services.slots,
            self._task.spec.timeout or self._journal.state.settings.timeout,
        )
        await slot.take()
        while reason := self._services.pacing.admit(self._task):
            slot.give_up()
            await self._rest(reason, lambda: not self._services.pacing.holds_back(self._task), self._task)
            await slot.take()
        prods = self._prods()
        try:
            attempt = await self._begin(paused)
            run = self.run = Run(self._services, attempt, slot, self.waits)
            await carry_out(run)
        finally:
            if self.run:
                self.run.close()
            self.run = None
            slot.give_up()
        if attempt.state is State.PAUSED:
            await self._stall(attempt, attempt.reason or "`ramet resume`", self._or_prodded(run.may_go_on, prods))

    async def _begin(self, paused: Attempt | None) -> Attempt:
        start = None if paused else await next_start(self._services, self._task, self._number)
        if self._task.stop_reason:
            await trio.sleep_forever()  # the cancellation is on its way
        if paused:
            self._journal.append(e.AttemptMoved(paused.number, State.RUNNING))
            return paused
        assert start
        number = free_number(self._services, self._task)
        self._journal.append(
            e.AttemptStarted(number, self._task.id, start.base, start.commit, self._number, start.brief)
        )
        return self._journal.state.attempts[number]


def _has_left(attempt: Attempt, state: State) -> Callable[[], bool]:
    return lambda: attempt.state is not state
