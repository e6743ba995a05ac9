"""Repairs of the same file go one after another. Side by side, all but one of them would conflict again."""

from collections.abc import Callable, Iterable

from ramet.supervisor.log.journal import Journal


class RepairTurns:
    """The conflicting files that are under repair, on each line."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._taken: set[tuple[int, str]] = set()

    async def take(self, line: int, paths: Iterable[str]) -> Callable[[], None]:
        """Wait until nobody is repairing any of `paths`, and claim them. Return the function that releases them."""
        wanted = {(line, path) for path in paths}
        while wanted & self._taken:
            await self._journal.until(lambda: not wanted & self._taken)
        self._taken |= wanted

        def release() -> None:
            self._taken -= wanted
            self._journal.wake(None)

        return release
