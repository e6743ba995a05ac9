"""Waits that only another task or the user can end. When every task is in one, the session pauses."""

from collections.abc import Callable

from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Task


class Waits:
    def __init__(self, journal: Journal) -> None:
        self.what: str | None = None
        self._journal = journal
        self._over: Callable[[], object] | None = None

    @property
    def blocked(self) -> bool:
        return self._over is not None and not self._over()

    async def until(self, what: str, over: Callable[[], object], about: Task | None = None) -> None:
        self.what, self._over = what, over
        self._journal.wake(None)
        try:
            await self._journal.until(over, about)
        finally:
            self.what = self._over = None
