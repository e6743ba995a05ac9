"""Repairs of the same file go one after another. Side by side, all but one of them would conflict again.

A turn ends as soon as the repair is on the queue's stack, since the next one can start from there.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import FINAL, Again
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling.steps import conflicts_to_repair, is_last_repair

_File = tuple[int, str]  # a line, and a path on it
_Lane = tuple[Task, int]


class _Turn(NamedTuple):
    refused: Attempt
    files: set[_File]
    is_last: bool  # the task has no repair left after this one


class RepairTurns:
    """The conflicting files that are under repair, and the lanes that wait for them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._taken: Counter[_File] = Counter()  # after a resume, several turns may hold one file
        self._turns: dict[_Lane, _Turn] = {}
        self._wanted: dict[_Lane, set[_File]] = {}

    def restore(self, tasks: Iterable[Task]) -> None:
        """Give the repairs that an earlier supervisor began their turns again."""
        for task in tasks:
            for attempt in task.latest.values():
                if refused := _under_repair_by(attempt):
                    self._give(refused)

    async def take(self, refused: Attempt) -> None:
        """Wait until nobody is repairing a file in which this attempt conflicts, and claim them for its repair."""
        lane = (refused.task, refused.lane)
        wanted = _files_to_repair(refused)
        self._wanted[lane] = wanted
        try:
            while self._any_is_taken(wanted):
                self._journal.wake(None)  # so that the merge queue does not wait for this task
                await self._journal.until(lambda: not self._any_is_taken(wanted))
        finally:
            del self._wanted[lane]
        self._give(refused)

    def release(self, task: Task, lane: int) -> None:
        """End the lane's turn, if it has one."""
        if turn := self._turns.pop((task, lane), None):
            self._taken.subtract(turn.files)
            self._journal.wake(None)

    def release_ancestors(self, task: Task) -> None:
        """End the turns of all that wait for this task as a descendant, since it cannot go on without the user."""
        ancestor = task.parent
        while ancestor:
            for lane in ancestor.lanes:
                self.release(ancestor, lane)
            ancestor = ancestor.parent

    def holds_up(self, task: Task) -> bool:
        """Return whether a lane of the task is waiting for another's repair."""
        return any(self._any_is_taken(self._wanted.get((task, lane), ())) for lane in task.open_lanes)

    def last_repairs(self) -> list[Attempt]:
        """Return the conflicting attempts whose last repair is under way. Nothing may overtake those."""
        return [turn.refused for turn in self._turns.values() if turn.is_last and turn.files]

    def _give(self, refused: Attempt) -> None:
        self.release(refused.task, refused.lane)
        turn = _Turn(refused, _files_to_repair(refused), is_last_repair(self._journal.state, refused))
        self._turns[refused.task, refused.lane] = turn
        self._taken.update(turn.files)

    def _any_is_taken(self, files: Iterable[_File]) -> bool:
        return any(self._taken[file] for file in files)


def _under_repair_by(latest: Attempt) -> Attempt | None:
    """Return the attempt whose repair the lane has begun and not finished, however often that was started again."""
    if latest.state in FINAL and latest.again in (None, Again.MERGE, Again.RESTACK, Again.REOPENED):
        return None
    earlier = reversed(latest.round[:-1])
    return next((attempt for attempt in earlier if attempt.again in (Again.MERGE, Again.RESTACK)), None)


def _files_to_repair(refused: Attempt) -> set[_File]:
    return {(refused.task.line, path) for path in conflicts_to_repair(refused)}
