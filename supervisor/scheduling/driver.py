"""Taking one task from `queued` to its end."""

from contextlib import closing

import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Attempt, Task
from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.merge.landing import land
from ramet.supervisor.scheduling.attempt import carry_out
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.slot import Slot


class Driver:
    def __init__(self, services: Services, task: Task) -> None:
        self.scope = trio.CancelScope()
        self.runs: list[Run] = []
        self._services = services
        self._journal = services.journal
        self._task = task
        self._start = self._fork_point()

    async def drive(self) -> None:
        """Cancelling `scope` ends the task. Cancellation from outside only pauses it."""
        with self.scope:
            attempt = await self._work()
            if attempt.state is State.MERGING:
                await land(self._services, attempt)
        await self._end()

    def _fork_point(self) -> str:
        state = self._journal.state
        return state.start.base if self._task.line == e.ROOT else state.lines[self._task.line].tip

    async def _work(self) -> Attempt:
        state = self._journal.state
        timeout = self._task.spec.timeout or state.settings.timeout
        slot = Slot(None if self._task.lead else self._services.slots, timeout)
        await slot.take()
        try:
            number = len(state.attempts) + 1
            self._journal.append(e.AttemptStarted(number, self._task.id, self._start))
            run = Run(self._services, state.attempts[number], slot)
            self.runs.append(run)
            try:
                with closing(run.transcript):
                    await carry_out(run, timeout)
            finally:
                self.runs.remove(run)
        finally:
            slot.give_up()
        return run.attempt

    async def _end(self) -> None:
        task, attempt = self._task, self._task.attempt
        if task.cancel and attempt and attempt.state not in FINAL:
            self._journal.append(e.AttemptMoved(attempt.number, State.CANCELLED, task.cancel.reason))
        await self._services.scheduler.cancel(task.children, f"its parent, {task.id}, ended", by_name=False)
        await self._journal.until(lambda: all(child.ending for child in task.children), task)
        if attempt:
            await self._journal.record(e.TaskEnded(task.id, attempt.state, attempt.number, attempt.reason))
        elif task.cancel:
            await self._journal.record(e.TaskEnded(task.id, State.CANCELLED, reason=task.cancel.reason))
