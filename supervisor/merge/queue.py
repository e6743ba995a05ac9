"""The merge queue of one line.

A check takes far longer than a merge, so the queue checks many tasks at once, and runs several checks at once. Two
loops share the waiting work. One takes finished work onto a stack (`intake.py`). The other asks the planner what to do
with the stack, and does it: it starts and cancels runs (`runs.py`), moves the line, or refuses work.

The planner needs a tip that passes. If some tests fail there, they are left out of every run (`baseline.py`). If the
tip fails for a reason that no test explains, no task can be blamed, so the line takes all work until that changes.

A shortage of the machine blames nobody, and neither does a tip that has stopped passing. The error is handed to the
attempts that wait, whose lanes submit them again later. Any other error in merging one attempt is handed to that
attempt alone.

A step can go out of date while it waits for git, because a task is cancelled or a parent moves the line. It then moves
nothing, and the planner is asked again. After a resume the attempts are submitted again, and the log has the results.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import trio
from trio.to_thread import run_sync

from ramet.supervisor.concurrency import first_error
from ramet.supervisor.errors import is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Line
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.baseline import Baselines, Standing
from ramet.supervisor.merge.checks import CheckResult, Checks
from ramet.supervisor.merge.criteria import Criteria
from ramet.supervisor.merge.intake import Intake, Tasks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.planner.facts import Facts, Plan, Result, Stack, Work
from ramet.supervisor.merge.planner.plan import plan
from ramet.supervisor.merge.progress import QueueProgress
from ramet.supervisor.merge.refusal import Refusal, for_failed_check
from ramet.supervisor.merge.restacking import twin_in_repairs, unlanded_below
from ramet.supervisor.merge.runs import Runs
from ramet.supervisor.merge.stacking import Stacked, merge_onto
from ramet.supervisor.merge.stacks import REMEMBERED, Stacks, Unmergeable
from ramet.supervisor.merge.tip import Tip
from ramet.supervisor.merge.waiting import Entry, Waiting

# The chance that a repair fails the check again, if the check did not say which tests had failed.
_RISK_OF_A_REPAIR = 0.25
_RISK_OF_THE_SAME_COMMAND = 0.9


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
        self._repo = repo
        self._checks = checks
        self._baselines = baselines
        self._lines = lines
        self._start_soon = start_soon
        self._is_coming = tasks.is_coming
        self._waiting = Waiting(partial(journal.wake, None))
        self._tip = Tip(line, journal, baselines, lines)
        self.intake = Intake(line, journal, repo, self._waiting, self._current_stacks, tasks)
        self._running = False
        self._stacks: Stacks | None = None
        self._runs: Runs | None = None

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
            if attempt.number in self._waiting.stacked and self._is_under_check(self._waiting.stacked[attempt.number]):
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
            elif self._is_under_check(entry):
                under_check.append(entry.attempt.task)
            else:
                waiting.append(entry.attempt.task)
        return QueueProgress(
            line=self._number, under_check=tuple(under_check), suspects=tuple(suspects), waiting=tuple(waiting)
        )

    def _is_under_check(self, entry: Entry) -> bool:
        if not entry.was_run or not self._runs:
            return False
        return self._tip.fails_unexplained or any(entry.attempt.number in run.stack for run in self._runs.running)

    async def _work(self) -> None:
        try:
            if self._number == e.ROOT and e.ROOT not in self._state.lines:
                await self._tip.move(self._state.start.base, None)
            await self._serve()
            while not self._waiting.is_empty:
                await self._serve()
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
                await self._judge(nursery)
                nursery.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise first_error(group) from None
        finally:
            self._runs = None

    def _can_be_outlasted(self, error: Exception) -> bool:
        """Return whether the queue may simply begin again later. If not, only a resume can put things right."""
        return is_shortage(error) and not self._tip.is_moving and not self._journal.failed

    async def _take_in_work(self) -> None:
        while True:
            await self._journal.until(self.intake.has_work)
            await self.intake.take_in()
            if self._has_nothing_to_check:
                await self._land_unchecked()

    async def _judge(self, nursery: trio.Nursery) -> None:
        """Take the planner's steps until nothing waits."""
        if self._number == e.ROOT:
            await self._check_base_when_possible()
        while not self._waiting.is_empty:
            seen = self._all_that_counts()
            if not await self._take_step(nursery):
                await self._journal.until(lambda: self._all_that_counts() != seen)  # noqa: B023
            await trio.lowlevel.checkpoint()
        if self._runs:
            self._runs.cancel_all()
        await self._tip.drop_mended_failures()

    def _all_that_counts(self) -> tuple[object, ...]:
        """Return a value that changes whenever the next step may have changed."""
        waiting = self._waiting
        ripe = sum(entry.is_ripe for entry in waiting.stacked.values())
        ended = self._runs.changes if self._runs else 0
        criteria = Criteria.of(self._state, self._number)
        return (waiting.is_empty, waiting.changes, ripe, ended, len(self._line.moves), self._state.forgiven, criteria)

    async def _take_step(self, nursery: trio.Nursery) -> bool:
        """Take the next step. Return False if the one after it must wait for a change."""
        if self._has_nothing_to_check:
            return False  # the other loop lands it
        if self._runs:
            await self._runs.wait_for_close_runs()
        runs = self._current_runs()
        ripe = [entry for entry in self._waiting.stacked.values() if entry.is_ripe]
        if self._tip.fails_unexplained:
            return await self._land_unjudged(runs.stacks, ripe)
        if self._line.green is None and not all(result.passed for result in runs.results):
            runs.cancel_all()
            await self._tip.assess()
            return True

        step = plan(self._facts(runs, ripe))
        self._waiting.suspect(step.suspects)
        if step.land:
            return await self._land_checked(runs, step.land)
        if step.tip_fails:
            runs.cancel_all()
            outage = self._baselines.outage(self._number, self._check_result(runs, step.tip_fails))
            self._waiting.hand_over(self._waiting.entries, outage)
            return True
        for number, proof in step.blame.items():
            refusal = for_failed_check(
                "the check fails with its work merged in", self._check_result(runs, proof), Again.MERGE
            )
            self._waiting.deal_with(Unmergeable(number, refusal))
        self._start_and_cancel(nursery, runs, step)
        return bool(step.blame)

    def _facts(self, runs: Runs, ripe: Sequence[Entry]) -> Facts:
        return Facts(
            landed=runs.stacks.landed,
            tips=runs.stacks.tips.keys(),
            waiting={entry.attempt.number: _work_of(entry.attempt) for entry in ripe},
            results=runs.results,
            running=runs.running,
            slots=runs.slots,
            retries=self._state.settings.check_retries,
            flaky=frozenset(self._state.flaky),
        )

    def _start_and_cancel(self, nursery: trio.Nursery, runs: Runs, step: Plan) -> None:
        for run in step.cancel:
            runs.cancel(run)
        for run in step.start:
            runs.start(nursery, run)
        if step.start or self._waiting.suspects:
            for entry in self._waiting.stacked.values():
                entry.was_run = entry.is_ripe

    def _check_result(self, runs: Runs, result: Result) -> CheckResult:
        check = runs.check_of(result)
        assert check
        assert check.finished
        return CheckResult.of(check.finished)

    # Landing

    async def _land_checked(self, runs: Runs, passed: Result) -> bool:
        """Land the work of a full run that passed, if its commit has the very tree that was checked."""
        stacks = runs.stacks
        numbers = passed.run.stack[len(stacks.landed) :]
        if not self._waiting.are_wanted(numbers):
            return False  # a cancellation is on its way
        commit = await self._commit_of(stacks, numbers)
        if commit is None:
            return True
        check = runs.check_of(passed)
        checked = (check.started.command, check.started.tree) if check else ("", await self._checks.tree(commit))
        if checked != (runs.criteria.command(self._state, numbers), await self._checks.tree(commit)):
            runs.forget(passed)
            return True
        standing = Standing(runs.criteria.known_failures)
        if len(numbers) == len(self._waiting.entries):
            # Those who wait for the last of the work, such as a parent, are to hear what it has mended.
            standing = await self._tip.without_mended(commit, standing.known_failures)
        await self._land(stacks, numbers, standing, commit)
        return True

    async def _land_unchecked(self) -> None:
        """Land all stacked work, in a session that has no check."""
        await self._journal.until(lambda: self._number != e.ROOT or self._line.green is not None)
        while self._has_nothing_to_check and (numbers := self._waiting.wanted()):
            stacks = self._current_stacks()
            if commit := await self._commit_of(stacks, numbers):
                await self._land(stacks, numbers, Standing(), commit)

    async def _land_unjudged(self, stacks: Stacks, entries: Sequence[Entry]) -> bool:
        """Land work on a line that fails without it too. Return False if there is none."""
        numbers = tuple(entry.attempt.number for entry in entries)
        if not numbers or not self._waiting.are_wanted(numbers):
            return False
        for entry in entries:
            entry.was_run = True
        commit = await self._commit_of(stacks, numbers)
        if commit is None:
            return True
        command = Criteria.of(self._state, self._number).command(self._state, numbers)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._cancel_when_withdrawn, numbers, nursery.cancel_scope)
            standing = await self._baselines.assess(command, commit)
            await self._land(stacks, numbers, standing, commit)
            nursery.cancel_scope.cancel()
        return True

    async def _cancel_when_withdrawn(self, numbers: Stack, scope: trio.CancelScope) -> None:
        await self._journal.until(lambda: not self._waiting.are_wanted(numbers))
        scope.cancel()

    async def _commit_of(self, stacks: Stacks, numbers: Stack) -> str | None:
        """Return the commit that merges this work onto the tip, safe under a ref, or None after an error."""
        tip = stacks.tip
        try:
            commit = await stacks.commit_of(stacks.landed + numbers)
            await self._lines.protect(self._number, tip, commit)
        except Unmergeable as failure:
            self._waiting.deal_with(failure)
            return None
        except GitError as error:
            stacks.forget_commits()
            for number in self._waiting.stacked.keys() & numbers:
                if entry := self._waiting.stacked.get(number):
                    self._waiting.retry_or_hand_over(entry, error)
            return None
        return commit

    async def _land(self, stacks: Stacks, numbers: Stack, standing: Standing, commit: str) -> None:
        """Move the line to `commit`, and tell its attempts that they are merged, unless the step is out of date."""
        green = await self._tip.is_green(standing)
        await trio.lowlevel.checkpoint()
        if stacks is not self._current_stacks() or not self._waiting.are_wanted(numbers):
            return
        stack = stacks.landed + numbers
        for notice in stacks.notices(stack):
            self._journal.append(e.Noticed(notice))
        entries = self._waiting.take(numbers)
        stacks.land(stack, commit)
        try:
            await self._tip.move(commit, green, [entry.attempt for entry in entries], standing.known_failures)
        finally:
            for entry in entries:
                entry.answered.set()

    # The line as it is now

    async def _check_base_when_possible(self) -> None:
        """Check the base. After a shortage, try once more when work needs the verdict or no more work is coming."""
        try:
            await self._tip.check_base(is_idle=self._waiting.is_empty)
        except Exception as error:
            if not self._can_be_outlasted(error):
                raise
            tasks = self._state.tasks.values()
            await self._journal.until(lambda: not self._waiting.is_empty or not any(map(self._is_coming, tasks)))
            await self._tip.check_base(is_idle=self._waiting.is_empty)

    @property
    def _line(self) -> Line:
        return self._state.lines[self._number]

    @property
    def _has_nothing_to_check(self) -> bool:
        criteria = Criteria.of(self._state, self._number)
        return not criteria.check and not criteria.goal_check

    def _current_stacks(self) -> Stacks:
        """Return the line's stacks. They begin afresh if something else has moved it, or if they have grown long."""
        stacks = self._stacks
        is_idle = not self._waiting.stacked
        if stacks is None or stacks.tip != self._line.tip or (is_idle and len(stacks.landed) > 4 * REMEMBERED):
            self._stacks = stacks = Stacks(self._journal, self._number, self._merge)
        return stacks

    def _current_runs(self) -> Runs:
        """Return the runs on the current stacks, under the current criteria. Any others are cancelled."""
        stacks = self._current_stacks()
        criteria = Criteria.of(self._state, self._number)
        if self._runs and self._runs.stacks is stacks and self._runs.criteria == criteria:
            return self._runs
        if self._runs:
            self._runs.cancel_all()
        self._runs = Runs(
            self._number,
            journal=self._journal,
            checks=self._checks,
            lines=self._lines,
            waiting=self._waiting,
            stacks=stacks,
            criteria=criteria,
        )
        return self._runs

    async def _merge(self, top: str, number: int) -> Stacked | Refusal:
        attempt = self._state.attempts[number]
        merged = await merge_onto(self._repo, self._checks, self._state, top, attempt)
        if isinstance(merged, Refusal) or not attempt.built_upon_by:
            return merged
        twin = await run_sync(twin_in_repairs, self._repo, attempt, merged.commit)
        return Stacked(twin or merged.commit, merged.notices)


def _work_of(attempt: Attempt) -> Work:
    needs = frozenset(below.number for below in unlanded_below(attempt))
    earlier = attempt.previous
    if not earlier or earlier.state is not State.REJECTED or earlier.again is not Again.MERGE or earlier.failed_tests:
        return Work(needs)
    return Work(needs, _RISK_OF_THE_SAME_COMMAND if attempt.task.spec.command else _RISK_OF_A_REPAIR)
