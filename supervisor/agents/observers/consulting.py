"""Putting a question to an observer. Each is one attempt, run like any child's, in a worktree that it cannot change."""

from collections.abc import Callable

import trio
from msgspec.structs import replace

from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.models.gauges import require_budget
from ramet.supervisor.scheduling.activity import Activity
from ramet.supervisor.scheduling.attempt import AttemptRunner
from ramet.supervisor.scheduling.scheduler import Job
from ramet.supervisor.settings.schema import Settings

_TIMEOUT_SECONDS = 900
_JOBS_FOR_EACH_REVIEWER = 4


class Observers:
    """Runs the scout, the reviewer and the auditor when they are asked something."""

    def __init__(
        self,
        journal: Journal,
        attempts: AttemptRunner,
        start_job: Callable[[Job], None],
        has_agent: Callable[[Settings], bool],
    ) -> None:
        self._journal = journal
        self._attempts = attempts
        self._start_job = start_job
        self._has_agent = has_agent
        reviewers = max(journal.state.settings.jobs // _JOBS_FOR_EACH_REVIEWER, 2)
        self._at_once = {
            "scout": trio.Semaphore(1),
            "reviewer": trio.Semaphore(reviewers),
            "auditor": trio.Semaphore(1),
        }
        self._judged_settings: Settings | None = None
        self._on = False

    @property
    def on(self) -> bool:
        """Whether the scout and the reviewer work, by the settings as they are now. A goal's auditor always does."""
        settings = self._journal.state.settings
        if settings is not self._judged_settings:
            # Work that is owed a review does not land without one because `resume --check` was given no key.
            self._on = bool(settings.observers) and (self.resting or self._has_agent(settings))
            self._judged_settings = settings
        return self._on

    @property
    def resting(self) -> bool:
        """Whether none may be asked, since the session was resumed only to judge its work by another check."""
        return self._journal.state.rechecking

    async def consult(self, question: e.ObserverAsked) -> Attempt:
        """Return the attempt that answered. It runs as a job of its own, so as not to delay a cancel of the asker."""
        require_budget(self._journal.state)
        scope = trio.CancelScope()
        done = trio.Event()
        attempt: Attempt | None = None

        async def answer() -> None:
            nonlocal attempt
            with scope:
                async with self._at_once[question.observer]:
                    attempt = self._continue_earlier(question) or self._begin(question)
                    await self._run(attempt)
                done.set()

        self._start_job(answer)
        try:
            await done.wait()
        finally:
            scope.cancel()
        assert attempt
        return attempt

    def _continue_earlier(self, question: e.ObserverAsked) -> Attempt | None:
        """Take up an attempt at the same question that was cut short, if there is one."""
        for earlier in self._journal.state.attempts[question.asker].consulted:
            if earlier.state is State.PAUSED and _can_continue(earlier, question):
                self._journal.append(e.AttemptMoved(earlier.number, State.RUNNING))
                return earlier
        return None

    def _begin(self, question: e.ObserverAsked) -> Attempt:
        number = self._attempts.free_number(None)
        self._journal.append(replace(question, attempt=number))
        return self._journal.state.attempts[number]

    async def _run(self, attempt: Attempt) -> None:
        try:
            await self._attempts.run(attempt, Activity(None, _TIMEOUT_SECONDS))
        finally:
            # An answer has nothing to merge.
            if attempt.state is State.MERGING:
                self._journal.append(e.AttemptMoved(attempt.number, State.UNCHANGED))


def _can_continue(earlier: Attempt, question: e.ObserverAsked) -> bool:
    asked = earlier.asked
    if not asked or (asked.observer, asked.commit, asked.call) != (question.observer, question.commit, question.call):
        return False
    # The scout has one conversation, which may have moved past that attempt.
    return question.observer != "scout" or earlier is earlier.task.attempts[-1]
