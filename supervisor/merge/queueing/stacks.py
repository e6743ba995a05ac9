"""The commits of a queue's stacks. Each is made once, and stacks that begin alike share their merges."""

from collections.abc import Awaitable, Callable, Sequence

import trio

from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.merge.queueing.planner.facts import Stack
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.stacking import Stacked

# Merges the attempt with this number onto a commit.
Merge = Callable[[str, int], Awaitable[Stacked | Refusal]]

# Stacks reach back over about this many attempts that have landed. What was learnt before those is forgotten.
REMEMBERED = 256


class Unmergeable(Exception):
    """One member of a stack cannot be merged onto those below it."""

    def __init__(self, number: int, why: Refusal | Exception) -> None:
        super().__init__(number, why)
        self.number = number
        self.why = why


class Stacks:
    """The stacks of one line. They hold for as long as only its queue moves the line."""

    def __init__(self, journal: Journal, number: int, merge: Merge) -> None:
        line = journal.state.lines[number]
        self._journal = journal
        self._merge = merge
        self._lock = trio.StrictFIFOLock()
        self._built: dict[Stack, Stacked] = {}
        moves = _latest_landings(line.moves)
        self.landed: Stack = ()
        self.tips: dict[Stack, str] = {(): moves[0].old if moves and moves[0].old else line.tip}
        for move in moves:
            self.landed += move.attempts
            self.tips[self.landed] = move.new

    @property
    def tip(self) -> str:
        return self.tips[self.landed]

    async def commit_of(self, stack: Stack) -> str:
        """Return the commit that holds this stack. Raise `Unmergeable` if there can be none."""
        if stack in self.tips:
            return self.tips[stack]
        async with self._lock:
            built = self._built  # so that nothing is kept if the commits are forgotten meanwhile
            size = len(stack)
            while stack[:size] not in self.tips and stack[:size] not in built:
                size -= 1
            commit = self.tips.get(stack[:size]) or built[stack[:size]].commit
            for index in range(size, len(stack)):
                merged = await self._merge_one(commit, stack[index])
                built[stack[: index + 1]] = merged
                commit = merged.commit
            return commit

    def tip_below(self, stack: Stack) -> Stack:
        """Return the latest tip of the line with which `stack` begins."""
        return next(tip for tip in reversed(self.tips) if stack[: len(tip)] == tip)

    def notices(self, stack: Stack) -> list[str]:
        """Return what the user is told if the line moves to this stack."""
        sizes = range(len(self.landed) + 1, len(stack) + 1)
        layers = (self._built[stack[:size]] for size in sizes if stack[:size] in self._built)
        return [notice for layer in layers for notice in layer.notices]

    def land(self, stack: Stack, commit: str) -> None:
        """Make `stack` the tip."""
        if stack not in self._built or self._built[stack].commit != commit:
            self.forget_commits()  # those above it would not descend from the tip
        self.landed = stack
        self.tips[stack] = commit
        landed = set(stack)
        for built in [built for built in self._built if built[-1] in landed]:
            del self._built[built]

    def forget_commits(self) -> None:
        """Have every stack made again, since git has lost a part of one."""
        self._built = {}

    async def _merge_one(self, commit: str, number: int) -> Stacked:
        try:
            merged = await self._merge(commit, number)
        except Exception as error:
            if self._journal.failed:
                raise
            if isinstance(error, GitError):
                self.forget_commits()  # a stack has no ref until it is checked, so git may have pruned `commit`
            raise Unmergeable(number, error) from None
        if isinstance(merged, Refusal):
            raise Unmergeable(number, merged)
        return merged


def _latest_landings(moves: Sequence[e.LineMoved]) -> list[e.LineMoved]:
    """Return the last moves by which the queue landed work, back to where something else moved the line."""
    landings: list[e.LineMoved] = []
    attempts = 0
    for move in reversed(moves):
        if attempts >= REMEMBERED or (not move.attempts and move.old != move.new):
            break
        if move.attempts:
            landings.append(move)
            attempts += len(move.attempts)
    return landings[::-1]
