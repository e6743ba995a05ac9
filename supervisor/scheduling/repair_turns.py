"""Repairs of the same file go one after another. Side by side, all but one of them would conflict again.

A turn ends as soon as the repair is on the queue's stack, since the next one can start from there.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task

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
        self._taken: set[_File] = set()
        self._turns: dict[_Lane, _Turn] = {}
        self._wanted: dict[_Lane, set[_File]] = {}

    async def take(self, refused: Attempt, paths: Iterable[str], *, is_last: bool) -> None:
        """Wait until nobody is repairing any of `paths`, and claim them for the repair of this attempt."""
        lane = (refused.task, refused.lane)
        wanted = {(refused.task.line, path) for path in paths}
        self._wanted[lane] = wanted
        try:
            while wanted & self._taken:
                self._journal.wake(None)  # so that the merge queue does not wait for this task
                await self._journal.until(lambda: not wanted & self._taken)
        finally:
            del self._wanted[lane]
        self._taken |= wanted
        self._turns[lane] = _Turn(refused, wanted, is_last)

    def release(self, task: Task, lane: int) -> None:
        """End the lane's turn, if it has one."""
        if turn := self._turns.pop((task, lane), None):
            self._taken -= turn.files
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
        return any(self._wanted.get((task, lane), set()) & self._taken for lane in task.open_lanes)

    def last_repairs(self) -> list[Attempt]:
        """Return the conflicting attempts whose last repair is under way. Nothing may overtake those."""
        return [turn.refused for turn in self._turns.values() if turn.is_last and turn.files]
