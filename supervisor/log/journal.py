"""The live session's log and state, which change together."""

from collections.abc import Callable

import trio

from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.log.writer import Writer

Listener = Callable[[e.Event, Task | None], None]


class Journal:
    def __init__(self, writer: Writer, state: Session) -> None:
        self.state = state
        self.listeners: list[Listener] = []
        self._writer = writer
        self._changed: dict[Task | None, trio.Event] = {}

    async def record(self, event: e.Event) -> None:
        """Log `event` ahead of its effect. The state changes at once, even if the wait for the disk is cancelled."""
        self.append(event)
        await self.sync()

    def append(self, event: e.Event) -> Task | None:
        """Log an event that has no effect to wait for, or that a later `sync` covers. Returns its task."""
        entry = self._writer.append(event)
        task = apply(self.state, entry)
        for listener in self.listeners:
            listener(entry.event, task)
        self.wake(task)
        return task

    async def sync(self) -> None:
        await self._writer.sync()

    async def until(self, holds: Callable[[], object], about: Task | None = None) -> None:
        """Wait for `holds`, which may depend only on `about` and its descendants; on anything, if that is None."""
        await trio.lowlevel.checkpoint()
        while not holds():
            await self._changed.setdefault(about, trio.Event()).wait()

    def wake(self, task: Task | None) -> None:
        if task in self._changed:
            self._changed.pop(task).set()
        if task:
            self.wake(task.parent)
