"""Repairs of the same file go one after another. Side by side, all but one of them would conflict again."""

from collections.abc import Callable, Iterable

from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Task

_File = tuple[int, str]  # a line, and a path on it


class RepairTurns:
    """The conflicting files that are under repair, and the lanes that wait for them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._taken: set[_File] = set()
        self._wanted: dict[tuple[Task, int], set[_File]] = {}  # by task and lane

    async def take(self, task: Task, lane: int, paths: Iterable[str]) -> Callable[[], None]:
        """Wait until nobody is repairing any of `paths`, and claim them. Return the function that releases them."""
        wanted = {(task.line, path) for path in paths}
        self._wanted[task, lane] = wanted
        try:
            while wanted & self._taken:
                self._journal.wake(None)  # so that the merge queue does not wait for this task
                await self._journal.until(lambda: not wanted & self._taken)
        finally:
            del self._wanted[task, lane]
        self._taken |= wanted

        def release() -> None:
            self._taken -= wanted
            self._journal.wake(None)

        return release

    def holds_up(self, task: Task) -> bool:
        """Return whether a lane of the task is waiting for another's repair to land."""
        return any(self._wanted.get((task, lane), set()) & self._taken for lane in task.open_lanes)
