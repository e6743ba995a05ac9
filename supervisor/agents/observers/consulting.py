"""Putting a question to an observer. Each is one attempt, run like any child's, in a worktree that it cannot change."""

from collections.abc import Awaitable, Callable
from functools import cached_property

import trio
from msgspec.structs import replace

from ramet.supervisor.agents.requirements import ANY_AGENT, can_work
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.models.budget import require_budget
from ramet.supervisor.scheduling.activity import Slot
from ramet.supervisor.scheduling.attempt import carry_out, free_number
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.scheduling.waits import Waits
from ramet.supervisor.settings.schema import Settings

_SECONDS = 900
_JOBS_EACH = 4  # for which there is one reviewer


class Observers:
    def __init__(
        self,
        settings: Settings,
        services: Callable[[], Services],
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
    ) -> None:
        self.scout_queue = trio.StrictFIFOLock()
        self._settings = settings
        self._services = services
        self._start_soon = start_soon
        self._places = {"scout": trio.Semaphore(1), "reviewer": trio.Semaphore(max(settings.jobs // _JOBS_EACH, 2))}
        self._places["auditor"] = trio.Semaphore(1)

    @cached_property
    def on(self) -> bool:
        """A goal's auditor works regardless."""
        return bool(self._settings.observers) and can_work(self._settings, ANY_AGENT)

    async def consult(self, question: e.ObserverAsked) -> Attempt:
        """It runs in a task of its own, so as not to delay a cancel of the asker."""
        require_budget(self._services().journal.state)
        scope, done, found = trio.CancelScope(), trio.Event(), list[Attempt]()

        async def work() -> None:
            with scope:
                async with self._places[question.observer]:
                    found.append(self._begin(question))
                    await self._carry_out(found[0])
                done.set()

        self._start_soon(work)
        try:
            await done.wait()
        finally:
            scope.cancel()
        return found[0]

    def _begin(self, question: e.ObserverAsked) -> Attempt:
        """One that was cut short goes on, unless the scout's conversation has moved past it."""
        services = self._services()
        journal, observer = services.journal, services.journal.state.observers.get(question.observer)
        for earlier in journal.state.attempts[question.asker].consulted:
            same = earlier.asked and (earlier.task, earlier.base, earlier.asked.call) == (
                observer,
                question.commit,
                question.call,
            )
            if (
                same
                and earlier.state is State.PAUSED
                and (question.observer != "scout" or earlier is earlier.task.attempts[-1])
            ):
                journal.append(e.AttemptMoved(earlier.number, State.RUNNING))
                return earlier
        number = free_number(services, None)
        journal.append(replace(question, attempt=number))
        return journal.state.attempts[number]

    async def _carry_out(self, attempt: Attempt) -> None:
        services = self._services()
        run = Run(services, attempt, Slot(None, _SECONDS), Waits(services.journal))
        try:
            await carry_out(run)
        finally:
            run.close()
            if attempt.state is State.MERGING:
                run.move(State.UNCHANGED)
