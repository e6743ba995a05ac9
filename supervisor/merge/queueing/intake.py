"""Taking finished work onto a queue's stack, and deciding when enough has come for a check.

Work is merged on top of all that waits as soon as it arrives. If it conflicts, it goes back to its task at once, and
the repair starts from the stack. It is set aside instead if its task could not repair it in that way, or if the work in
its way is under suspicion, since that work may yet be refused.
"""

from collections.abc import Callable
from itertools import islice

import trio
from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import FINAL, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.queueing.stacks import Stacks, Unmergeable
from ramet.supervisor.merge.queueing.waiting import Entry, Waiting
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.restacking import (
    lost_below,
    may_build_on_the_stack,
    refusal_for_lost,
    stuck_below,
    unlanded_below,
)

_MAX_BATCH = 256
_MANY = 4
# A steady trickle of finished work delays a check by at most this many merge windows.
_MAX_WINDOWS = 15


class Tasks(Struct, frozen=True, kw_only=True):
    """What a queue asks of the scheduler, and tells it."""

    is_coming: Callable[[Task], bool]  # it is on its way to a queue, and needs nobody's help to get there
    can_be_repaired: Callable[[Attempt], bool]  # another attempt would follow if this one conflicted
    last_repairs: Callable[[], list[Attempt]]  # the conflicting attempts whose last repair is under way
    on_stacked: Callable[[Attempt], None]


class Intake:
    """Fills one line's stack. `stacks` returns the line's stacks as they are now."""

    def __init__(
        self,
        line: int,
        journal: Journal,
        repo: Repository,
        waiting: Waiting,
        stacks: Callable[[], Stacks],
        tasks: Tasks,
    ) -> None:
        self._line = line
        self._journal = journal
        self._repo = repo
        self._waiting = waiting
        self._stacks = stacks
        self._tasks = tasks
        attempts = journal.state.attempts.values()
        self._returning = [attempt for attempt in attempts if attempt.line == line and attempt.state is State.MERGING]
        self._to_stack_first = _stack_under_repairs(self._returning)
        self._yielding: dict[Entry, Attempt] = {}  # each entry that makes way for a last repair
        self._changed_files: dict[Attempt, set[str]] = {}  # each repair asks for those of the whole stack

    def has_work(self) -> bool:
        return any(self._is_due(entry) for entry in self._waiting.outside.values())

    def expects_more_soon(self) -> bool:
        """Return whether many children are at work for this line, and no other work waits for the stack to land."""
        if any(entry.was_tried for entry in self._waiting.outside.values()):
            return False
        state = self._journal.state
        latest = islice(reversed(state.attempts.values()), state.settings.jobs)
        return sum(attempt.state is State.RUNNING and attempt.line == self._line for attempt in latest) >= _MANY

    async def take_in(self) -> None:
        """Try to stack each entry that is due."""
        due = [entry for entry in self._waiting.outside.values() if self._is_due(entry)]
        for entry in due[:_MAX_BATCH]:
            if entry.attempt.number in self._waiting.outside and self._is_due(entry):
                await self._take_in(entry)
                entry.was_tried = True
                self._waiting.wake()

    async def gather(self) -> None:
        """Let stacked work be checked once no more keeps arriving, since one run can then serve all of it."""
        stacked = self._waiting.stacked
        while True:
            await self._journal.until(lambda: bool(stacked) and not next(reversed(stacked.values())).is_ripe)
            await self._wait_for_more_work()
            for entry in stacked.values():
                entry.is_ripe = True
            self._waiting.wake()

    async def start_for_repair(self, refused: Attempt) -> tuple[str, tuple[int, ...]]:
        """Return the commit on which a conflict is repaired, and the unlanded attempts in it.

        That is the stack up to the last work that changes one of the same files, so that the two share their history.
        If the stack has failed the task once already, it is only that work.
        """
        await self._journal.until(self._earlier_work_is_back)
        if not may_build_on_the_stack(refused.task) or not self._waiting.stacked:
            return self._stacks().tip, ()
        own_files = await self._files(refused)
        in_the_way = set() if refused.again is Again.RESTACK else set(unlanded_below(refused))
        for entry in list(self._waiting.stacked.values()):
            if own_files & await self._files(entry.attempt):
                in_the_way.add(entry.attempt)
        stacks = self._stacks()
        stacked = [entry.attempt for entry in self._waiting.stacked.values()]
        while stacked and stacked[-1] not in in_the_way:
            stacked.pop()
        if refused.again is Again.RESTACK:
            in_the_way.update(*(unlanded_below(attempt) for attempt in in_the_way))
            stacked = [attempt for attempt in stacked if attempt in in_the_way]
        if any(attempt.task is refused.task for attempt in stacked):
            return stacks.tip, ()  # another lane of its race is there
        numbers = tuple(attempt.number for attempt in stacked)
        try:
            return await stacks.commit_of(stacks.landed + numbers), numbers
        except Unmergeable:
            return self._stacks().tip, ()

    def _earlier_work_is_back(self) -> bool:
        """Return whether the work that was merging before a resume has found its place in the queue again."""
        self._returning = [attempt for attempt in self._returning if self._is_on_its_way(attempt)]
        return not self._returning

    def _is_on_its_way(self, attempt: Attempt) -> bool:
        if attempt.state is not State.MERGING or attempt.number in self._waiting.stacked:
            return False
        if entry := self._waiting.outside.get(attempt.number):
            return not entry.was_tried or self._is_due(entry)
        return self._tasks.is_coming(attempt.task)

    def _next_of_earlier_stack(self) -> Attempt | None:
        """Return the attempt that must be stacked next, to make again the commits that repairs were built on."""
        while self._to_stack_first:
            attempt = self._to_stack_first[0]
            entry = self._waiting.outside.get(attempt.number)
            was_tried = attempt.number in self._waiting.stacked or (entry and entry.was_tried)
            is_coming = attempt.state is State.MERGING and self._tasks.is_coming(attempt.task)
            if is_coming and not was_tried and not (entry and self._waits_for_work_below(entry)):
                return attempt
            del self._to_stack_first[0]
        return None

    def _is_due(self, entry: Entry) -> bool:
        attempt = entry.attempt
        if attempt.task.stop_reason or entry.set_aside_at == self._waiting.changes:
            return False
        if self._next_of_earlier_stack() not in (None, attempt):
            return False
        if entry in self._yielding and self._yielding[entry] in self._tasks.last_repairs():
            return False
        return not self._waits_for_work_below(entry)

    def _waits_for_work_below(self, entry: Entry) -> bool:
        attempt = entry.attempt
        if lost_below(attempt) or stuck_below(attempt):
            return False
        return any(below.number not in self._waiting.stacked for below in unlanded_below(attempt))

    async def _take_in(self, entry: Entry) -> None:
        waiting = self._waiting
        attempt = entry.attempt
        self._yielding.pop(entry, None)
        if lost := lost_below(attempt):
            waiting.refuse(entry, refusal_for_lost(lost))
        elif outage := stuck_below(attempt):
            waiting.hand_over([entry], outage)
        elif len(attempt.task.lanes) > 1 and any(
            other.attempt.task is attempt.task for other in waiting.stacked.values()
        ):
            entry.set_aside_at = waiting.changes  # only one lane of a race may land
        elif repaired := await self._last_repair_in_the_way(attempt):
            self._yielding[entry] = repaired
        else:
            await self._stack(entry)

    async def _stack(self, entry: Entry) -> None:
        """Merge the entry on top. If the stack changes meanwhile, the entry stays due, and is tried again."""
        waiting = self._waiting
        number = entry.attempt.number
        stacks = self._stacks()
        changes = waiting.changes
        try:
            await stacks.commit_of((*stacks.landed, *waiting.stacked, number))
        except Unmergeable as failure:
            is_conflict = failure.number == number and isinstance(failure.why, Refusal)
            if is_conflict and waiting.stacked and not await self._may_go_back(entry):
                await self._set_aside(entry, changes)
            elif stacks is self._stacks() and changes == waiting.changes:
                waiting.deal_with(failure)
            return
        is_whole = all(below.number in waiting.stacked for below in unlanded_below(entry.attempt))
        if number in waiting.outside and is_whole:
            # Work that waits for a slot anyway may as well be checked with this.
            entry.is_ripe = any(other.is_ripe and not other.was_run for other in waiting.stacked.values())
            waiting.stack(entry)
            self._tasks.on_stacked(entry.attempt)

    async def _may_go_back(self, entry: Entry) -> bool:
        """Return whether a conflict with the stack is worth a repair now."""
        attempt = entry.attempt
        if not self._journal.state.settings.check or not may_build_on_the_stack(attempt.task):
            return False
        if not self._tasks.can_be_repaired(attempt):
            return False
        own_files = await self._files(attempt)
        for number in self._waiting.suspects:
            if own_files & await self._files(self._journal.state.attempts[number]):
                return False
        return True

    async def _set_aside(self, entry: Entry, changes: int) -> None:
        """Let the entry wait for the stack's fate, unless it conflicts with the line itself."""
        stacks = self._stacks()
        below = tuple(attempt.number for attempt in unlanded_below(entry.attempt))
        entry.set_aside_at = changes
        if not below:
            try:
                await stacks.commit_of((*stacks.landed, entry.attempt.number))
            except Unmergeable as failure:
                entry.set_aside_at = None
                self._waiting.deal_with(failure)

    async def _last_repair_in_the_way(self, attempt: Attempt) -> Attempt | None:
        """Return another task's work on the same files that is on its last repair, and so must not be overtaken."""
        repairs = [refused for refused in self._tasks.last_repairs() if refused.line == self._line]
        if any(refused.task is attempt.task for refused in repairs):
            return None
        for refused in repairs:
            is_needed_by_it = attempt in refused.task.latest[refused.lane].builds_on
            if not is_needed_by_it and await self._files(refused) & await self._files(attempt):
                return refused
        return None

    async def _files(self, attempt: Attempt) -> set[str]:
        if attempt not in self._changed_files:
            self._changed_files[attempt] = set(await run_sync(self._repo.changed_files, attempt.base, attempt.tip))
        return self._changed_files[attempt]

    async def _wait_for_more_work(self) -> None:
        state = self._journal.state
        waiting = self._waiting
        if not state.settings.check:
            return
        window = state.settings.merge_window
        siblings = [task for task in state.tasks.values() if task.line == self._line and not task.settled]

        def fresh() -> int:
            return sum(not entry.is_ripe for entry in waiting.stacked.values())

        def more_to_come() -> bool:
            arrived = {entry.attempt.task for entry in waiting.entries}
            return self.has_work() or any(task not in arrived and self._tasks.is_coming(task) for task in siblings)

        async def wait_for_change() -> None:
            before = fresh()
            await self._journal.until(lambda: fresh() != before or not more_to_come())

        with trio.move_on_after(window * _MAX_WINDOWS):
            while more_to_come() and 0 < fresh() < _MAX_BATCH:
                with trio.move_on_after(window) as quiet_window:
                    await wait_for_change()
                if quiet_window.cancelled_caught:
                    return


def _stack_under_repairs(merging: list[Attempt]) -> list[Attempt]:
    """Return the longest stack on which an unfinished repair was built. The shorter ones usually begin it."""
    repairs = (repair for attempt in merging for repair in attempt.built_upon_by if repair.state not in FINAL)
    return max(map(unlanded_below, repairs), key=len, default=[])
