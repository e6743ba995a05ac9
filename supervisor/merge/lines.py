"""Moving a line, and the result branch that follows the root line."""

from collections.abc import Sequence

import trio
from trio.to_thread import run_sync

from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt


class Lines:
    def __init__(self, journal: Journal, repo: Repository) -> None:
        self._journal = journal
        self._repo = repo
        self._in_order = trio.StrictFIFOLock()
        self._obstacle: str | None = None

    def tip(self, line: int) -> str | None:
        known = self._journal.state.lines.get(line)
        return known.tip if known else None

    async def move(self, line: int, new: str, green: bool | None, attempts: Sequence[Attempt] = ()) -> None:
        """The move is in the state before this first yields, and cancellation does not stop it half-way."""
        old = self.tip(line)
        self._journal.append(e.LineMoved(line, old, new, green, tuple(attempt.number for attempt in attempts)))
        with trio.CancelScope(shield=True):
            async with self._in_order:
                await self._journal.sync()
                if old != new:
                    await run_sync(self._repo.swap_ref, self._journal.state.line_ref(line), old, new)
                if line == e.ROOT and green:
                    await self._move_branch(new)
            for attempt in attempts:
                self._journal.append(e.AttemptMoved(attempt.number, State.MERGED))

    async def catch_up(self) -> None:
        """Move the branch, if an earlier supervisor did not get to."""
        if result := self._journal.state.result:
            await self._move_branch(result)

    async def _move_branch(self, new: str) -> None:
        state = self._journal.state
        branch, old = state.start.branch, state.branch_commit
        if old == new:
            return
        if place := await run_sync(self._repo.checked_out_at, branch):
            self._report(f"it is checked out at {place}")
            return
        try:
            await run_sync(self._repo.swap_ref, f"refs/heads/{branch}", old, new)
        except GitError as error:
            self._report(f"someone else has changed it ({error})")
        else:
            # The line's record has announced this move. This one says that it was possible.
            self._journal.append(e.BranchMoved(old, new))

    def _report(self, obstacle: str) -> None:
        if obstacle != self._obstacle:
            self._obstacle = obstacle
            state = self._journal.state
            self._journal.append(
                e.Noticed(
                    f"The branch {state.start.branch} was not moved, because {obstacle}. "
                    f"The result is at {state.line_ref(e.ROOT)}."
                )
            )
