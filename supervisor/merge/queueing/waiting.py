"""The attempts that wait in one line's queue, and the answers that they get."""

from collections.abc import Callable, Iterable

import trio
from msgspec import Struct, field

from ramet.supervisor.errors import is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.queueing.stacks import Unmergeable
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.restacking import lost_below, refusal_for_lost

# The user's `git gc --prune=now` can take a merge's objects before they have a ref, and it is then made again.
_MAX_GIT_ERRORS = 10


class Entry(Struct, eq=False):
    """An attempt that waits in the queue, and the answer that it gets."""

    attempt: Attempt
    set_aside_at: int | None = None  # it could not be stacked, and is tried again when `Waiting.changes` has grown
    was_tried: bool = False  # the queue has tried to stack it
    is_ripe: bool = False  # the queue has stopped waiting for more work to check it with
    was_run: bool = False
    git_errors: int = 0
    refusal: Refusal | None = None
    error: Exception | None = None  # what kept the queue from judging it
    answered: trio.Event = field(default_factory=trio.Event)


class Waiting:
    """Each entry is in `outside` until its work merges cleanly on top of the stack, and in `stacked` from then on.

    Both are by the number of the attempt, and in order. `wake` is called after each change.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self.outside: dict[int, Entry] = {}
        self.stacked: dict[int, Entry] = {}
        self.suspects: frozenset[int] = frozenset()
        self.changes = 0  # counts what could let in an entry that was set aside
        self.wake = wake

    @property
    def entries(self) -> list[Entry]:
        return [*self.stacked.values(), *self.outside.values()]

    @property
    def is_empty(self) -> bool:
        return not self.stacked and not self.outside

    def add(self, entry: Entry) -> None:
        self.outside[entry.attempt.number] = entry
        self.wake()

    def stack(self, entry: Entry) -> None:
        del self.outside[entry.attempt.number]
        self.stacked[entry.attempt.number] = entry
        self.wake()

    def suspect(self, numbers: frozenset[int]) -> None:
        """Note which work may be the reason for a failure."""
        if self.suspects - numbers:
            self.changes += 1
            self.wake()
        self.suspects = numbers

    def wanted(self) -> tuple[int, ...]:
        """Return the stacked attempts that are not about to be cancelled, and hold no work that is."""
        attempts = (entry.attempt for entry in self.stacked.values())
        return tuple(attempt.number for attempt in attempts if not attempt.task.stop_reason and not lost_below(attempt))

    def are_wanted(self, numbers: Iterable[int]) -> bool:
        """Return whether all of these are in the stack, and none is about to be cancelled."""
        return all(number in self.stacked and not self.stacked[number].attempt.task.stop_reason for number in numbers)

    def take(self, numbers: Iterable[int]) -> list[Entry]:
        """Take out the entries that are landing. The caller answers them."""
        taken = [self.stacked.pop(number) for number in numbers]
        self.changes += 1
        self.wake()
        return taken

    def withdraw(self, entry: Entry) -> None:
        """Take an entry out that does not land. The stacked work that builds on it goes back to its tasks."""
        if self.outside.pop(entry.attempt.number, None) is None and entry.attempt.number in self.stacked:
            del self.stacked[entry.attempt.number]
            self.changes += 1
            self._send_back_work_on(entry.attempt)
        self.wake()

    def _send_back_work_on(self, withdrawn: Attempt) -> None:
        """Refuse all stacked work that builds on this attempt. One pass finds it, since each lies above its needs."""
        gone = {withdrawn}
        for entry in list(self.stacked.values()):
            if gone.isdisjoint(entry.attempt.builds_on):
                continue
            gone.add(entry.attempt)
            del self.stacked[entry.attempt.number]
            if not entry.answered.is_set():
                entry.refusal = refusal_for_lost(withdrawn)
                entry.answered.set()

    def refuse(self, entry: Entry, refusal: Refusal) -> None:
        if not entry.answered.is_set():
            entry.refusal = refusal
            entry.answered.set()
            self.withdraw(entry)

    def hand_over(self, entries: Iterable[Entry], error: Exception) -> None:
        """Answer these entries with what kept the queue from judging them."""
        unanswered = [entry for entry in entries if not entry.answered.is_set()]
        for entry in unanswered:
            entry.error = error
            entry.answered.set()
        for entry in unanswered:
            self.withdraw(entry)

    def deal_with(self, failure: Unmergeable) -> None:
        """Refuse the entry that could not be merged, or count the error against it."""
        entry = self.stacked.get(failure.number) or self.outside.get(failure.number)
        if entry is None:
            return
        if isinstance(failure.why, Refusal):
            self.refuse(entry, failure.why)
        else:
            self.retry_or_hand_over(entry, failure.why)

    def retry_or_hand_over(self, entry: Entry, error: Exception) -> None:
        """Leave the entry for another try after an error of git's. Any other error, or one too many, answers it."""
        entry.git_errors += 1
        if not isinstance(error, GitError) or is_shortage(error) or entry.git_errors >= _MAX_GIT_ERRORS:
            self.hand_over([entry], error)
