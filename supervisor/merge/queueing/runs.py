"""Carrying out the planner's runs, and keeping their results.

Each run is logged with the attempts that it holds, so a resumed session begins with all that earlier runs have shown.
A run whose tree has been judged before takes over those results, and does not start.
"""

from dataclasses import replace
from itertools import count

import trio
from msgspec import Struct, field

from ramet.supervisor.errors import is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Check
from ramet.supervisor.merge.checks import CheckRequest, Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.criteria import Criteria
from ramet.supervisor.merge.queueing.planner.facts import FULL, Result, Run, Stack
from ramet.supervisor.merge.queueing.stacks import Stacks, Unmergeable
from ramet.supervisor.merge.queueing.waiting import Waiting
from ramet.supervisor.worktrees.install_errors import CannotInstall

# Runs that start together end almost together, and the next ones are better chosen with all their results. So when one
# ends, the others get this share of its length, and at least these seconds, to end too.
_CLOSE_SHARE = 0.15
_CLOSE_SECONDS = 0.5


class _Job(Struct, eq=False):
    """A run that is under way."""

    slot: int
    started: int  # the number that its check gets, or a lower one
    start_time: float
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


class Runs:
    """The runs on one line's stacks, under one set of criteria."""

    def __init__(
        self,
        line: int,
        *,
        journal: Journal,
        checks: Checks,
        lines: Lines,
        waiting: Waiting,
        stacks: Stacks,
        criteria: Criteria,
    ) -> None:
        self.stacks = stacks
        self.criteria = criteria
        self.slots = checks.at_once
        self.changes = 0  # counts the runs that have ended
        self._line = line
        self._journal = journal
        self._state = journal.state
        self._checks = checks
        self._lines = lines
        self._waiting = waiting
        self._jobs: dict[Run, _Job] = {}
        self._close_jobs: dict[_Job, float] = {}  # each with the time until which it is waited for
        self._results: dict[Result, Check | None] = {}  # there is no check where there is no command
        self._read_the_log()

    @property
    def running(self) -> dict[Run, int]:
        return {run: job.started for run, job in self._jobs.items()}

    @property
    def results(self) -> list[Result]:
        """The results so far, without the failures that have been forgiven."""
        return [result for result in self._results if result.passed or result.started > self._state.forgiven]

    def check_of(self, result: Result) -> Check | None:
        return self._results[result]

    def forget(self, result: Result) -> None:
        del self._results[result]

    def overrule(self, passed: Result, failure: Check) -> None:
        """Count a pass as a failure, because its commit fails once the tests that it mends are run too."""
        self.forget(passed)
        self._results[replace(passed, passed=False, started=max(passed.started, failure.started.check))] = failure

    def start(self, nursery: trio.Nursery, run: Run) -> None:
        taken = {job.slot for job in self._jobs.values()}
        slot = next(number for number in count(1) if number not in taken)
        job = _Job(slot, len(self._state.checks) + 1, trio.current_time())
        self._jobs[run] = job
        nursery.start_soon(self._carry_out, run, job)

    def cancel(self, run: Run) -> None:
        self._jobs.pop(run).scope.cancel()

    def cancel_all(self) -> None:
        for run in list(self._jobs):
            self.cancel(run)

    async def wait_for_close_runs(self) -> None:
        """Wait for the runs that are likely to end in a moment."""
        while self._close_jobs:
            job, deadline = self._close_jobs.popitem()
            with trio.move_on_at(deadline):
                await self._until_ended(job)

    async def _until_ended(self, job: _Job) -> None:
        await self._journal.until(lambda: job not in self._jobs.values())

    async def _carry_out(self, run: Run, job: _Job) -> None:
        with job.scope:
            try:
                await self._find_results(run, job)
            except Unmergeable as failure:
                self._waiting.deal_with(failure)
            except CannotInstall as error:
                await self._pause_for(error, run)
            except Exception as error:
                self._outlast(error, run)
        if self._jobs.get(run) is job:
            del self._jobs[run]
            self._note_close_jobs(run, job)
            self.changes += 1
            self._waiting.wake()

    async def _pause_for(self, error: CannotInstall, run: Run) -> None:
        """Hand back the last work in the run that changes these declarations. If none does, no work can be judged."""
        entries = [self._waiting.stacked[number] for number in run.stack if number in self._waiting.stacked]
        for entry in reversed(entries):
            if await self._checks.changes_any(entry.attempt, error.files):
                self._waiting.hand_over([entry], error)
                return
        self._waiting.hand_over(entries or self._waiting.entries, error)

    def _outlast(self, error: Exception, run: Run) -> None:
        """Go on after an error if another try may do better, and raise it if not."""
        if is_shortage(error) and len(self._jobs) > 1:
            self.slots = len(self._jobs) - 1  # the machine may have room for fewer at once
            return
        entries = [self._waiting.stacked[number] for number in run.stack if number in self._waiting.stacked]
        if is_shortage(error) or not isinstance(error, GitError) or not entries:
            raise error
        self.stacks.forget_commits()
        for entry in entries:
            self._waiting.retry_or_hand_over(entry, error)

    async def _find_results(self, run: Run, job: _Job) -> None:
        tip = self.stacks.tip_below(run.stack)
        unlanded = run.stack[len(tip) :]
        command = self.criteria.command(self._state, unlanded)
        if not command:
            self._results[Result(run=run, started=job.started, finished=job.started, passed=True)] = None
            return
        commit = await self.stacks.commit_of(run.stack)
        request = CheckRequest(
            command,
            commit,
            since=self._since(tip, unlanded),
            skipped=self.criteria.known_failures,
            stacking=e.Stacking(self._line, self.stacks.tips[tip], unlanded),
        )
        if run.only != FULL:
            request = request.subset(run.only)
        found = []
        if unlanded:
            await self._lines.protect(self._line, self.stacks.tips[tip], commit, job.slot)
            if not any(result.run == run for result in self.results):
                found = await self._checks.earlier(request)
        for result in found or [await self._checks.run_once(request)]:
            self._add(run, self._state.checks[result.check])

    def _since(self, tip: Stack, unlanded: Stack) -> str | None:
        """Return a commit on which the check passed, so that it may limit itself to the files changed since.

        A tip is checked again as it was when it landed, since only that has passed before.
        """
        if self._state.lines[self._line].green is None:
            return None
        if unlanded:
            return self.stacks.tips[tip]
        if tip:
            return self.stacks.tips[self.stacks.tip_below(tip[:-1])]
        return None

    def _add(self, run: Run, check: Check) -> None:
        finished = check.finished
        assert finished
        result = Result(
            run=run,
            started=finished.check,
            finished=check.started_by_then,
            passed=finished.passed,
            failed=frozenset(test.name for test in finished.failed),
            can_rerun=bool(finished.failed and finished.rerun),
        )
        self._results[result] = check

    def _read_the_log(self) -> None:
        tips = {commit: stack for stack, commit in self.stacks.tips.items()}
        outdated = self._state.outdated
        finished = (check for number, check in self._state.checks.items() if check.finished and number > outdated)
        for check in sorted(finished, key=lambda check: check.start_time + (check.seconds or 0)):
            started = check.started
            place = started.stacking
            if not place or place.line != self._line or place.tip not in tips:
                continue
            has_same_tests = bool(started.only) or started.skipped == self.criteria.known_failures
            if has_same_tests and started.command == self.criteria.command(self._state, place.attempts):
                self._add(Run(tips[place.tip] + place.attempts, frozenset(started.only)), check)

    def _note_close_jobs(self, ended: Run, job: _Job) -> None:
        now = trio.current_time()
        margin = max((now - job.start_time) * _CLOSE_SHARE, _CLOSE_SECONDS)
        for run, other in self._jobs.items():
            if run.only == ended.only and abs(other.start_time - job.start_time) < margin:
                self._close_jobs.setdefault(other, now + margin)
