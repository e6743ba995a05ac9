"""The merge queue of one line.

A check takes far longer than a merge, so the queue checks many tasks at once, and runs several checks at once. Two
loops share the waiting work. One takes finished work onto a stack (`intake.py`). The other asks the planner what to do
with the stack, and does it (`judge.py`): it starts and cancels runs, moves the line, or refuses work.

The planner needs a tip that passes. If some tests fail there, they are left out of every run (`baseline.py`). If the
tip fails for a reason that no test explains, no task can be blamed, so the line takes all work until that changes.

A shortage of the machine blames nobody, and neither does a tip that has stopped passing or whose dependencies cannot be
installed. The error is handed to the attempts that wait, whose lanes submit them again later. Any other error in
merging one attempt is handed to that attempt alone.

The queue itself stores nothing. After a resume the attempts are submitted again, and the log has the results.
"""

import math
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from ramet.supervisor.concurrency import first_error
from ramet.supervisor.errors import is_shortage
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.intake import Intake, Tasks
from ramet.supervisor.merge.queueing.judge import Judge
from ramet.supervisor.merge.queueing.lander import Lander
from ramet.supervisor.merge.queueing.progress import QueueProgress
from ramet.supervisor.merge.queueing.tip import Tip
from ramet.supervisor.merge.queueing.waiting import Entry, Waiting
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.worktrees.install_errors import CannotInstall

# A move of the line costs more than a merge, so a stream of work that needs no check lands together at this interval.
_LANDING_SECONDS = 0.5


class Queue:
    """Merges the finished work of one line. `start_soon` runs a job in the background."""

    def __init__(
        self,
        line: int,
        *,
        journal: Journal,
        repo: Repository,
        checks: Checks,
        baselines: Baselines,
        lines: Lines,
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
        tasks: Tasks,
    ) -> None:
        self._number = line
        self._journal = journal
        self._state = journal.state
        self._start_soon = start_soon
        self._is_coming = tasks.is_coming
        self._waiting = Waiting(partial(journal.wake, None))
        self._tip = Tip(line, journal, baselines, lines)
        self._lander = Lander(
            line,
            journal=journal,
            repo=repo,
            checks=checks,
            baselines=baselines,
            lines=lines,
            waiting=self._waiting,
            tip=self._tip,
        )
        self._judge = Judge(
            line,
            journal=journal,
            checks=checks,
            baselines=baselines,
            lines=lines,
            waiting=self._waiting,
            tip=self._tip,
            lander=self._lander,
        )
        self.intake = Intake(line, journal, repo, self._waiting, self._lander.current_stacks, tasks)
        self._running = False
        self._next_landing = -math.inf

    async def submit(self, attempt: Attempt) -> Refusal | None:
        """Wait for the attempt's turn. Return None once it is merged, or else why it was not.

        Cancellation withdraws the attempt, unless the line already holds it.
        """
        entry = Entry(attempt)
        self._waiting.add(entry)
        self.start()
        try:
            await entry.answered.wait()
        finally:
            if attempt.landed:
                with trio.CancelScope(shield=True):
                    await entry.answered.wait()
            else:
                self._waiting.withdraw(entry)
        if entry.error:
            raise entry.error
        return entry.refusal

    def start(self) -> None:
        """Work in the background until nothing waits, unless the queue is at work already."""
        if not self._running:
            self._running = True
            self._start_soon(self._work)

    def waits_for(self, task: Task) -> str:
        """Return what a merging task is waiting for, in the words of its status line."""
        for attempt in task.latest.values():
            if attempt.number in self._waiting.suspects:
                return "the search for a failure"
            if attempt.number in self._waiting.stacked and self._judge.is_under_check(
                self._waiting.stacked[attempt.number]
            ):
                return "the check"
            if attempt.number in self._waiting.stacked or attempt.number in self._waiting.outside:
                return "the merge queue"
        return "its own check"

    def progress(self) -> QueueProgress:
        """Return what the queue is doing with its work."""
        under_check = []
        suspects = []
        waiting = []
        for entry in self._waiting.entries:
            if entry.attempt.number in self._waiting.suspects:
                suspects.append(entry.attempt.task)
            elif self._judge.is_under_check(entry):
                under_check.append(entry.attempt.task)
            else:
                waiting.append(entry.attempt.task)
        return QueueProgress(
            line=self._number, under_check=tuple(under_check), suspects=tuple(suspects), waiting=tuple(waiting)
        )

    async def _work(self) -> None:
        try:
            if self._number == e.ROOT and e.ROOT not in self._state.lines:
                await self._tip.move(self._state.start.base, None)
            await self._serve()
            while not self._waiting.is_empty:
                await self._serve()
        except CannotInstall as error:
            self._waiting.hand_over(self._waiting.entries, error)
        except Exception as error:
            if self._waiting.is_empty or not self._can_be_outlasted(error):
                raise
            self._waiting.hand_over(self._waiting.entries, error)
        finally:
            self._running = False
            self._waiting.wake()

    async def _serve(self) -> None:
        """Run the loops until nothing waits."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._take_in_work)
                nursery.start_soon(self.intake.gather)
                if self._number == e.ROOT:
                    await self._check_base_when_possible()
                await self._judge.judge(nursery)
                nursery.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise first_error(group) from None

    def _can_be_outlasted(self, error: Exception) -> bool:
        """Return whether the queue may simply begin again later. If not, only a resume can put things right."""
        return is_shortage(error) and not self._tip.is_moving and not self._journal.failed

    async def _take_in_work(self) -> None:
        deadline = math.inf  # by which the work that is stacked must land, if it needs no check
        while True:
            with trio.move_on_at(deadline):
                await self._journal.until(self.intake.has_work)
            await self.intake.take_in()
            deadline = math.inf
            if not self._tip.has_nothing_to_check:
                continue
            if trio.current_time() < self._next_landing and self.intake.expects_more_soon():
                deadline = self._next_landing
            else:
                await self._lander.land_unchecked()
                self._next_landing = trio.current_time() + min(self._state.settings.merge_window, _LANDING_SECONDS)

    async def _check_base_when_possible(self) -> None:
        """Check the base. After a shortage, try once more when work needs the verdict or no more work is coming."""
        try:
            await self._tip.check_base(is_idle=self._waiting.is_empty)
        except CannotInstall as error:
            notice = f"The base cannot be checked, because {error}"
            if notice not in self._state.notices:
                self._journal.append(e.Noticed(notice))
            raise
        except Exception as error:
            if not self._can_be_outlasted(error):
                raise
            tasks = self._state.tasks.values()
            await self._journal.until(lambda: not self._waiting.is_empty or not any(map(self._is_coming, tasks)))
            await self._tip.check_base(is_idle=self._waiting.is_empty)
