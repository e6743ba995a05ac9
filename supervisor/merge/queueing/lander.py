"""Moving a line to a stack.

Each step here can go out of date while it waits for git, because a task is cancelled or a parent moves the line. It
then moves nothing, and its caller looks at the queue again.
"""

from collections.abc import Sequence

import trio
from trio.to_thread import run_sync

from ramet.supervisor.concurrency import background
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.baseline import Baselines, Standing
from ramet.supervisor.merge.checks import CheckResult, Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.criteria import Criteria
from ramet.supervisor.merge.queueing.planner.facts import Result, Stack
from ramet.supervisor.merge.queueing.runs import Runs
from ramet.supervisor.merge.queueing.stacks import REMEMBERED, Stacks, Unmergeable
from ramet.supervisor.merge.queueing.tip import Tip
from ramet.supervisor.merge.queueing.waiting import Entry, Waiting
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.restacking import twin_in_repairs
from ramet.supervisor.merge.stacking import Stacked, merge_onto


class Lander:
    """Lands the stacked work of one line, and keeps the commits of its stacks."""

    def __init__(
        self,
        line: int,
        *,
        journal: Journal,
        repo: Repository,
        checks: Checks,
        baselines: Baselines,
        lines: Lines,
        waiting: Waiting,
        tip: Tip,
    ) -> None:
        self._number = line
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._checks = checks
        self._baselines = baselines
        self._lines = lines
        self._waiting = waiting
        self._tip = tip
        self._stacks: Stacks | None = None

    def current_stacks(self) -> Stacks:
        """Return the line's stacks. They begin afresh if something else has moved it, or if they have grown long."""
        stacks = self._stacks
        is_idle = not self._waiting.stacked
        if stacks is None or stacks.tip != self._tip.line.tip or (is_idle and len(stacks.landed) > 4 * REMEMBERED):
            self._stacks = stacks = Stacks(self._journal, self._number, self._merge)
        return stacks

    async def land_checked(self, runs: Runs, passed: Result) -> bool:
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
        known = runs.criteria.known_failures
        standing: Standing | CheckResult = Standing(known)
        # Where it takes a full run to find what the work has mended, that is done only for the last of the work.
        if self._baselines.can_run_alone(known) or len(numbers) == len(self._waiting.entries):
            standing = await self._tip.without_mended(commit, known)
        if isinstance(standing, CheckResult):
            runs.overrule(passed, self._state.checks[standing.check])
        else:
            await self._land(stacks, numbers, standing, commit)
        return True

    async def land_unchecked(self) -> None:
        """Land all stacked work, in a session that has no check."""
        await self._journal.until(lambda: self._number != e.ROOT or self._tip.line.green is not None)
        while self._tip.has_nothing_to_check and (numbers := self._waiting.wanted()):
            stacks = self.current_stacks()
            if commit := await self._commit_of(stacks, numbers):
                await self._land(stacks, numbers, Standing(), commit)

    async def land_unjudged(self, stacks: Stacks, entries: Sequence[Entry]) -> bool:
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
        with trio.CancelScope() as scope:
            async with background(self._cancel_when_withdrawn, numbers, scope):
                standing = await self._baselines.assess(command, commit)
            await self._land(stacks, numbers, standing, commit)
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
        await self._lines.wait_while_held(self._number)
        if stacks is not self.current_stacks() or not self._waiting.are_wanted(numbers):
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

    async def _merge(self, top: str, number: int) -> Stacked | Refusal:
        attempt = self._state.attempts[number]
        merged = await merge_onto(self._repo, self._checks, self._state, top, attempt)
        if isinstance(merged, Refusal) or not attempt.built_upon_by:
            return merged
        twin = await run_sync(twin_in_repairs, self._repo, attempt, merged.commit)
        return Stacked(twin or merged.commit, merged.notices)
