"""Taking one task to its end: its needs, then its lanes, then its children."""

import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import FINAL, LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.scheduling.lane import Lane
from ramet.supervisor.scheduling.saving import save_and_remove
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.waits import Waits


class Driver:
    def __init__(self, services: Services, task: Task) -> None:
        self.scope = trio.CancelScope()
        self.lanes: dict[int, Lane] = {}
        self.waits = Waits(services.journal)
        self._services = services
        self._journal = services.journal
        self._task = task

    @property
    def blocked(self) -> bool:
        if self._task.stop_reason:
            return False
        return self.waits.blocked or (bool(self.lanes) and all(lane.waits.blocked for lane in self.lanes.values()))

    async def drive(self) -> None:
        """Cancelling `scope` ends the task. Cancellation from outside only pauses it."""
        task, missing = self._task, None
        try:
            with self.scope:
                if not task.stop_reason and not (missing := await self._missing_need()):
                    self.lanes = {number: Lane(self._services, task, number) for number in task.open_lanes}
                    async with trio.open_nursery() as nursery:
                        for number in task.open_lanes:
                            nursery.start_soon(self._drive_lane, number)
            self._close_attempts()
        finally:
            # What a dead supervisor left, if this one did not get as far as using it.
            for attempt in task.attempts:
                await save_and_remove(self._services, attempt)
        await self._end_children(task.children)
        if missing:
            await self._journal.record(
                e.TaskEnded(task.id, State.SKIPPED, f'it needs "{missing.id}", which ended as {missing.state}')
            )
        else:
            await self._tell_hooks()
            await self._journal.record(e.TaskEnded(task.id, task.state, task.reason))

    async def _tell_hooks(self) -> None:
        """Ahead of the task's last record, so that a crash cannot skip them."""
        task, state, hooks = self._task, self._journal.state, self._services.hooks
        if won := task.winner:
            merged = {"commit": won.tip, "ref": state.attempt_ref(won), "into": state.line_ref(won.line)}
            await hooks.tell("after_merge", won.number, task, attempt=won.number, **merged)
        if last := task.attempt:
            ending = {"state": task.state, "reason": task.reason, "result": last.result, "commit": last.commit}
            await hooks.tell("child_end", task.attempts[-1].number, task, attempt=last.number, **ending)

    async def _missing_need(self) -> Task | None:
        for name in self._task.spec.needs:
            need = self._journal.state.tasks[name]
            await self._wait_for(need)
            if need.state not in LANDED:
                return need
        return None

    async def _wait_for(self, need: Task) -> None:
        await self.waits.until(f"the task {need.id}", lambda: need.ending, need)

    async def _drive_lane(self, number: int) -> None:
        try:
            await self.lanes[number].drive()
        finally:
            del self.lanes[number]
            self._journal.wake(None)
        if self._task.winner:
            self.scope.cancel()
        else:
            line = self._task.latest[number].own_line
            await self._end_children([child for child in self._task.children if child.line == line])

    def _close_attempts(self) -> None:
        for attempt in self._task.latest.values():
            if attempt.state not in FINAL:
                passed_over = attempt.state is State.REVIEW and self._task.winner
                state = State.DISCARDED if passed_over else State.CANCELLED
                self._journal.append(e.AttemptMoved(attempt.number, state, self._task.stop_reason))

    async def _end_children(self, children: list[Task]) -> None:
        children = [child for child in children if child.line != e.ROOT]
        await self._services.scheduler.end(children, f"its parent, {self._task.id}, ended")
