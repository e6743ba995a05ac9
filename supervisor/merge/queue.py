"""A line's merge queue: stack the waiting work on the tip, check the stack once, and bisect it if it is red."""

import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import trio

from ramet.supervisor.errors import is_out_of_space
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.bisect import good_prefix
from ramet.supervisor.merge.checks import Checks, Result
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.stacking import merge_onto
from ramet.supervisor.text import tail

_MAX_BATCH = 256
# A steady trickle of finished work delays a check by at most this many merge windows.
_MAX_WINDOWS = 15


@dataclass(eq=False)
class _Entry:
    attempt: Attempt
    refusal: Refusal | None = None
    done: trio.Event = field(default_factory=trio.Event)

    @property
    def was_red(self) -> bool:
        earlier = self.attempt.previous
        return earlier is not None and earlier.state is State.REJECTED and earlier.again is Again.MERGE


@dataclass(frozen=True)
class _Layer:
    entry: _Entry
    commit: str  # the tip, with this entry and all before it merged in


@dataclass(frozen=True)
class Surroundings:
    journal: Journal
    repo: Repository
    checks: Checks
    lines: Lines
    start_soon: Callable[[Callable[[], Awaitable[None]]], None]
    is_coming: Callable[[Task], bool]  # whether the task is on its way to a queue, and needs nobody's help to get there


class Queue:
    def __init__(self, line: int, around: Surroundings) -> None:
        self.busy = False
        self._line = line
        self._around = around
        self._journal = around.journal
        self._state = around.journal.state
        self._waiting: list[_Entry] = []
        self._checking: list[_Layer] = []
        self._round = trio.CancelScope()

    def step(self, task: Task) -> str:
        if any(layer.entry.attempt.task is task for layer in self._checking):
            return "the check"
        return "the merge queue" if any(entry.attempt.task is task for entry in self._waiting) else "its own check"

    async def submit(self, attempt: Attempt) -> Refusal | None:
        """None once it is merged. Cancellation withdraws it, unless the line already holds it."""
        entry = _Entry(attempt)
        self._waiting.append(entry)
        self.serve()
        try:
            await entry.done.wait()
        finally:
            if attempt.landed:
                with trio.CancelScope(shield=True):
                    await entry.done.wait()
            elif entry in self._waiting:
                self._waiting.remove(entry)
                if any(layer.entry is entry for layer in self._checking):
                    self._round.cancel()
        return entry.refusal

    def serve(self) -> None:
        if not self.busy:
            self.busy = True
            self._around.start_soon(self._serve)
        self._journal.wake(None)

    async def _serve(self) -> None:
        try:
            if self._line == e.ROOT:
                await self._judge_base()
            while self._waiting:
                await self._gather()
                with trio.CancelScope() as self._round:
                    await self._land_batch()
                self._checking = []
        finally:
            self.busy = False
            self._journal.wake(None)

    async def _judge_base(self) -> None:
        if e.ROOT not in self._state.lines:
            await self._around.lines.move(e.ROOT, self._state.start.base, None)
        green = self._state.lines[e.ROOT].green
        if green is False and self._state.retrying and not self._waiting:
            await self._judge_tip(self._tip)
        if green is None and not (result := await self._judge_tip(self._tip)).passed:
            self._journal.append(
                e.Noticed(
                    "The check already fails on the base, so no task is blamed for it. Work is merged onto "
                    f"{self._state.line_ref(e.ROOT)}, "
                    f"and the branch is made once the check passes there.\n{tail(result.output)}"
                )
            )

    async def _judge_tip(self, tip: str) -> Result:
        check = self._state.settings.check
        result = await self._around.checks.confirmed(check, tip, None) if check else Result(True, "")
        if self._tip == tip:
            await self._around.lines.move(self._line, tip, result.passed)
        return result

    @property
    def _tip(self) -> str:
        return self._state.lines[self._line].tip

    async def _gather(self) -> None:
        """A check is dear, so wait while more work keeps arriving for it."""
        if not self._state.settings.check:
            return
        window = self._state.settings.merge_window
        siblings = [task for task in self._state.tasks.values() if task.line == self._line and not task.settled]

        def arrived() -> int:
            return len(self._waiting)

        def more_to_come() -> bool:
            here = {entry.attempt.task for entry in self._waiting}
            return any(task not in here and self._around.is_coming(task) for task in siblings)

        with trio.move_on_after(window * _MAX_WINDOWS):
            while more_to_come() and 0 < (before := arrived()) < _MAX_BATCH:
                with trio.move_on_after(window) as quiet:
                    await self._journal.until(lambda: arrived() != before or not more_to_come())
                if quiet.cancelled_caught:
                    return

    async def _land_batch(self) -> None:
        tip = self._tip
        stack = self._checking = await self._stack(tip)
        checks = self._around.checks
        if not stack or not self._check_for(stack):
            await self._publish(tip, stack, green=True)
            return
        since = tip if self._state.lines[self._line].green else None

        async def passes(length: int) -> bool:
            check = self._check_for(stack[:length])
            return not check or (await checks.once(check, stack[length - 1].commit, since)).passed

        if await passes(len(stack)):
            await self._publish(tip, stack, green=True)
            return
        if self._state.lines[self._line].green is None:
            await self._judge_tip(tip)
        if not self._state.lines[self._line].green:
            await self._publish(
                tip, stack, green=(await checks.confirmed(self._check_for(stack), stack[-1].commit, None)).passed
            )
            return
        good = await good_prefix(len(stack), passes)
        suspect = stack[good]
        result = await checks.confirmed(self._check_for(stack[: good + 1]), suspect.commit, since)
        if result.passed:
            await self._publish(tip, stack[: good + 1], green=True)
        elif await self._publish(tip, stack[:good], green=True):
            summary = "the check fails with its work merged in"
            self._refuse(suspect.entry, Refusal(State.REJECTED, summary, result.output, Again.MERGE))

    def _check_for(self, layers: list[_Layer]) -> str:
        """From the work that meets a goal onwards, the result must pass the goal's check too."""
        state, check = self._state, self._state.settings.check or ""
        if not state.goal or self._line != e.ROOT or state.goal.check == check:
            return check
        if state.goal_open and not any(layer.entry.attempt.audit for layer in layers):
            return check
        return " && ".join(f"bash -c {shlex.quote(one)}" for one in (check, state.goal.check) if one)

    async def _stack(self, tip: str) -> list[_Layer]:
        """What collides only with others in the stack waits for the next round, since they may yet be rejected."""
        stack: list[_Layer] = []
        # Work that was red before may well be red again, and would put a batch of fresh work through bisection.
        alike = [entry for entry in self._waiting if entry.was_red == self._waiting[0].was_red]
        for entry in alike[:_MAX_BATCH]:
            if not self._wanted(entry) or any(layer.entry.attempt.task is entry.attempt.task for layer in stack):
                continue
            merged = await self._merge(stack[-1].commit if stack else tip, entry)
            if isinstance(merged, str):
                stack.append(_Layer(entry, merged))
            elif isinstance(alone := await self._merge(tip, entry) if stack else merged, Refusal):
                self._refuse(entry, alone)
        return stack

    async def _merge(self, top: str, entry: _Entry) -> str | Refusal:
        try:
            return await merge_onto(self._around.repo, self._around.checks, self._state, top, entry.attempt)
        except GitError as error:
            if is_out_of_space(error):
                raise
            return Refusal(State.FAILED, str(error))

    def _wanted(self, entry: _Entry) -> bool:
        return entry in self._waiting and not entry.attempt.task.stop_reason

    async def _publish(self, tip: str, layers: list[_Layer], *, green: bool) -> bool:
        """False if the round is out of date: a parent has moved the line, or an entry was withdrawn."""
        await trio.lowlevel.checkpoint()
        if self._tip != tip or not all(self._wanted(layer.entry) for layer in layers):
            return False
        if layers:
            try:
                await self._around.lines.move(
                    self._line, layers[-1].commit, green, [layer.entry.attempt for layer in layers]
                )
            finally:
                for layer in layers:
                    self._answer(layer.entry)
        return True

    def _refuse(self, entry: _Entry, refusal: Refusal) -> None:
        entry.refusal = refusal
        self._answer(entry)

    def _answer(self, entry: _Entry) -> None:
        if entry in self._waiting:
            self._waiting.remove(entry)
        entry.done.set()
