"""The merge queue of one line.

A check takes far longer than a merge, so the queue works in rounds, and checks many tasks at once. A round waits a
little for more finished work, and then builds a stack: it merges one attempt after another onto the line's tip, and
puts the top under a ref of its own. Work that conflicts with the tip is refused. Work that conflicts only with others
in the stack waits for the next round.

The check runs once, on the top of the stack. If it passes, the line moves there, and every attempt in the stack is
merged. If it fails, bisection finds the first merge at which it fails. The line moves to just below that merge, the
attempt is refused if the failure repeats, and the attempts above it wait for the next round. If the check fails on the
tip already, no task can be blamed, so the line takes the whole stack and stays red until the check passes.

A shortage of the machine blames nobody. It is handed to the attempts that wait, whose lanes submit them again later.
Any other error in merging one attempt is handed to that attempt alone.

A round can go out of date, because a task is cancelled or a parent moves the line. Such a round moves nothing, and the
next one starts from what is still waiting. The queue itself stores nothing: after a resume, the attempts that were
waiting are submitted again, and `checks.py` remembers the verdicts.
"""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import trio

from ramet.supervisor.errors import Cause, is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.bisect import passing_prefix
from ramet.supervisor.merge.checks import CheckResult, Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.progress import QueueProgress
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.stacking import Stacked, merge_onto
from ramet.supervisor.text import tail

_MAX_BATCH = 256
# A steady trickle of finished work delays a check by at most this many merge windows.
_MAX_WINDOWS = 15
# The user's `git gc --prune=now` can take a merge's objects before they have a ref, and it is then made again.
_MAX_GIT_ERRORS = 10


@dataclass(eq=False)
class _Entry:
    """An attempt that waits in the queue, and the answer that it gets."""

    attempt: Attempt
    refusal: Refusal | None = None
    error: Exception | None = None  # what kept the queue from judging it
    git_errors: int = 0
    answered: trio.Event = field(default_factory=trio.Event)

    @property
    def was_red(self) -> bool:
        """Whether the attempt repairs work on which the queue's check failed."""
        earlier = self.attempt.previous
        return earlier is not None and earlier.state is State.REJECTED and earlier.again is Again.MERGE


@dataclass(frozen=True)
class _Layer:
    """One merge in a stack."""

    entry: _Entry
    commit: str  # the tip, with this entry and all before it merged in
    notices: tuple[str, ...]  # what the user is told if it lands


class Queue:
    """Merges the finished work of one line, in batches on which the check passes.

    `start_soon` runs a job in the background. `is_coming` tells whether a task is on its way to a queue, and needs
    nobody's help to get there.
    """

    def __init__(
        self,
        line: int,
        *,
        journal: Journal,
        repo: Repository,
        checks: Checks,
        lines: Lines,
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
        is_coming: Callable[[Task], bool],
    ) -> None:
        self._line = line
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._checks = checks
        self._lines = lines
        self._start_soon = start_soon
        self._is_coming = is_coming
        self._running = False
        self._moving = False  # it stays set if a move fails, since the ref may then be behind the log
        self._waiting: list[_Entry] = []  # an entry stays here until it is answered, also while it is in the stack
        self._stack: list[_Layer] = []
        self._round = trio.CancelScope()

    async def submit(self, attempt: Attempt) -> Refusal | None:
        """Wait for the attempt's turn. Return None once it is merged, or else why it was not.

        Cancellation withdraws the attempt, unless the line already holds it.
        """
        entry = _Entry(attempt)
        self._waiting.append(entry)
        self.start()
        try:
            await entry.answered.wait()
        finally:
            if attempt.landed:
                with trio.CancelScope(shield=True):
                    await entry.answered.wait()
            else:
                self._withdraw(entry)
        if entry.error:
            raise entry.error
        return entry.refusal

    def start(self) -> None:
        """Run rounds in the background until nothing waits, unless they are running already."""
        if not self._running:
            self._running = True
            self._start_soon(self._run_rounds)
        self._journal.wake(None)

    def waits_for(self, task: Task) -> str:
        """Return what a merging task is waiting for, in the words of its status line."""
        if any(layer.entry.attempt.task is task for layer in self._stack):
            return "the check"
        if any(entry.attempt.task is task for entry in self._waiting):
            return "the merge queue"
        return "its own check"

    def progress(self) -> QueueProgress:
        """Return what the queue is doing with its work."""
        checked = [layer.entry.attempt.task for layer in self._stack]
        waiting = [entry.attempt.task for entry in self._waiting if entry.attempt.task not in checked]
        return QueueProgress(line=self._line, under_check=tuple(checked), suspects=(), waiting=tuple(waiting))

    async def _run_rounds(self) -> None:
        try:
            if self._line == e.ROOT:
                await self._check_base_when_possible()
            while self._waiting:
                await self._wait_for_more_work()
                with trio.CancelScope() as self._round:
                    await self._merge_batch()
                self._stack = []
        except Exception as error:
            if not self._waiting or not self._can_be_outlasted(error):
                raise
            for entry in list(self._waiting):
                self._hand_over(entry, error)
        finally:
            self._stack = []
            self._running = False
            self._journal.wake(None)

    def _can_be_outlasted(self, error: Exception) -> bool:
        """Return whether the queue may simply begin again later. If not, only a resume can put things right."""
        return is_shortage(error) and not self._moving and not self._journal.failed

    async def _merge_batch(self) -> None:
        """Run one round: stack the waiting work on the tip, check it, and move the line as far as the check allows."""
        tip = self._tip
        stack = await self._build_stack(tip)
        if stack and not await self._protect(tip, stack):
            return
        self._stack = stack
        # A check may limit itself to the files that changed, but only since a commit on which it passed.
        since = tip if self._green else None

        if not stack or await self._passes(stack, since):
            await self._move_line(tip, stack, green=True)
            return
        if self._green is None:
            await self._check_tip(tip)
        if self._green:
            await self._merge_up_to_culprit(tip, stack, since)
        else:
            # The check fails without this work too, so none of it is blamed.
            result = await self._checks.run_with_retries(self._check_command(stack), stack[-1].commit, None)
            await self._move_line(tip, stack, green=result.passed)

    async def _merge_up_to_culprit(self, tip: str, stack: list[_Layer], since: str | None) -> None:
        """Find the first layer of a red stack at which the check fails, merge those below it, and refuse it."""
        good = await passing_prefix(len(stack), lambda length: self._passes(stack[:length], since))
        suspect = stack[good]
        with_suspect = stack[: good + 1]
        result = await self._checks.run_with_retries(self._check_command(with_suspect), suspect.commit, since)
        if result.passed:
            # The failure was a flake.
            await self._move_line(tip, with_suspect, green=True)
        elif await self._move_line(tip, stack[:good], green=True):
            summary = "the check fails with its work merged in"
            self._refuse(
                suspect.entry,
                Refusal(State.REJECTED, summary, evidence=result.output, again=Again.MERGE, cause=Cause.CHECK),
            )

    async def _move_line(self, tip: str, layers: list[_Layer], *, green: bool) -> bool:
        """Move the line from `tip` to the last of `layers`, and tell their attempts that they are merged.

        Return False if the round is out of date, because a parent has moved the line or an entry was withdrawn.
        """
        await trio.lowlevel.checkpoint()
        if self._tip != tip or not all(self._is_wanted(layer.entry) for layer in layers):
            return False
        if layers:
            for layer in layers:
                for notice in layer.notices:
                    self._journal.append(e.Noticed(notice))
            attempts = [layer.entry.attempt for layer in layers]
            try:
                await self._move(layers[-1].commit, green, attempts)
            finally:
                for layer in layers:
                    self._answer(layer.entry)
        return True

    async def _move(self, new: str, green: bool | None, attempts: Sequence[Attempt] = ()) -> None:
        self._moving = True
        await self._lines.move(self._line, new, green, attempts)
        self._moving = False

    # Choosing a batch

    async def _wait_for_more_work(self) -> None:
        """Wait while more work keeps arriving, since one check can then serve all of it."""
        if not self._state.settings.check:
            return
        window = self._state.settings.merge_window
        siblings = [task for task in self._state.tasks.values() if task.line == self._line and not task.settled]

        def more_to_come() -> bool:
            arrived = {entry.attempt.task for entry in self._waiting}
            return any(task not in arrived and self._is_coming(task) for task in siblings)

        async def wait_for_change() -> None:
            before = len(self._waiting)
            await self._journal.until(lambda: len(self._waiting) != before or not more_to_come())

        with trio.move_on_after(window * _MAX_WINDOWS):
            while more_to_come() and 0 < len(self._waiting) < _MAX_BATCH:
                with trio.move_on_after(window) as quiet_window:
                    await wait_for_change()
                if quiet_window.cancelled_caught:
                    return

    async def _build_stack(self, tip: str) -> list[_Layer]:
        """Merge the waiting attempts onto `tip`, one on top of the other, and refuse those that conflict with it."""
        stack: list[_Layer] = []
        # Work that was red before may well be red again, and would put a batch of fresh work through bisection.
        batch = [entry for entry in self._waiting if entry.was_red == self._waiting[0].was_red]
        for entry in batch[:_MAX_BATCH]:
            # Only one lane of a race may land.
            has_rival = any(layer.entry.attempt.task is entry.attempt.task for layer in stack)
            if has_rival or not self._is_wanted(entry):
                continue
            top = stack[-1].commit if stack else tip
            merged = await self._merge_commit(top, entry)
            if isinstance(merged, Stacked):
                stack.append(_Layer(entry, merged.commit, merged.notices))
                continue
            # What conflicts only with others in the stack waits for the next round, since they may yet be rejected.
            if merged and stack:
                merged = await self._merge_commit(tip, entry)
            if isinstance(merged, Refusal):
                self._refuse(entry, merged)
        return stack

    async def _merge_commit(self, top: str, entry: _Entry) -> Stacked | Refusal | None:
        """Merge the entry's work onto `top`. Return None after an error, which is dealt with here."""
        try:
            return await merge_onto(self._repo, self._checks, self._state, top, entry.attempt)
        except Exception as error:
            if self._journal.failed:
                raise
            self._retry_or_hand_over(entry, error)
            return None

    async def _protect(self, tip: str, stack: list[_Layer]) -> bool:
        """Put the stack under a ref. Return False if it is no longer whole, so that the next round builds it again."""
        try:
            await self._lines.protect(self._line, tip, stack[-1].commit)
        except GitError as error:
            for layer in stack:
                self._retry_or_hand_over(layer.entry, error)
            return False
        return True

    # Checking

    async def _passes(self, layers: list[_Layer], since: str | None) -> bool:
        """Return whether one run of the check passes on the last of `layers`, or there is no check."""
        command = self._check_command(layers)
        if not command:
            return True
        result = await self._checks.run_once(command, layers[-1].commit, since)
        return result.passed

    def _check_command(self, layers: list[_Layer]) -> str:
        """Return the command that judges these layers, which is empty if there is none.

        From the work that meets a goal onwards, the result must pass the goal's check too.
        """
        check = self._state.settings.check or ""
        goal = self._state.goal
        if not goal or self._line != e.ROOT or goal.check == check:
            return check
        if self._state.goal_open and not any(layer.entry.attempt.audit for layer in layers):
            return check
        return " && ".join(f"bash -c {shlex.quote(command)}" for command in (check, goal.check) if command)

    async def _check_base_when_possible(self) -> None:
        """Check the base. After a shortage, try once more when work needs the verdict or no more work is coming."""
        try:
            await self._check_base()
        except Exception as error:
            if not self._can_be_outlasted(error):
                raise
            tasks = self._state.tasks.values()
            await self._journal.until(lambda: bool(self._waiting) or not any(map(self._is_coming, tasks)))
            await self._check_base()

    async def _check_base(self) -> None:
        """Make the root line if it is missing, and find out whether the check passes on it before any work lands."""
        if e.ROOT not in self._state.lines:
            await self._move(self._state.start.base, green=None)
        if self._green is None:
            result = await self._check_tip(self._tip)
            if not result.passed:
                notice = (
                    "The check already fails on the base, so no task is blamed for it. Work is merged onto "
                    f"{self._state.line_ref(e.ROOT)}, "
                    f"and the branch is made once the check passes there.\n{tail(result.output)}"
                )
                self._journal.append(e.Noticed(notice))
        elif not self._green and self._state.retrying and not self._waiting:
            await self._check_tip(self._tip)

    async def _check_tip(self, tip: str) -> CheckResult:
        """Run the check on `tip`, and record the verdict if the line is still there."""
        if check := self._state.settings.check:
            result = await self._checks.run_with_retries(check, tip, None)
        else:
            result = CheckResult(passed=True, output="")
        if self._tip == tip:
            await self._move(tip, green=result.passed)
        return result

    @property
    def _tip(self) -> str:
        return self._state.lines[self._line].tip

    @property
    def _green(self) -> bool | None:
        """Whether the check passes on the tip, or None if it has not been run there."""
        return self._state.lines[self._line].green

    # Entries

    def _is_wanted(self, entry: _Entry) -> bool:
        return entry in self._waiting and not entry.attempt.task.stop_reason

    def _withdraw(self, entry: _Entry) -> None:
        """Take an unanswered entry out of the queue, and cancel the round if its stack holds the entry."""
        if entry not in self._waiting:
            return
        self._waiting.remove(entry)
        if any(layer.entry is entry for layer in self._stack):
            self._round.cancel()

    def _refuse(self, entry: _Entry, refusal: Refusal) -> None:
        entry.refusal = refusal
        self._answer(entry)

    def _retry_or_hand_over(self, entry: _Entry, error: Exception) -> None:
        """Leave the entry for the next round after an error of git's. Any other error, or one too many, answers it."""
        entry.git_errors += 1
        if not isinstance(error, GitError) or is_shortage(error) or entry.git_errors >= _MAX_GIT_ERRORS:
            self._hand_over(entry, error)

    def _hand_over(self, entry: _Entry, error: Exception) -> None:
        entry.error = error
        self._answer(entry)

    def _answer(self, entry: _Entry) -> None:
        if entry in self._waiting:
            self._waiting.remove(entry)
        entry.answered.set()
