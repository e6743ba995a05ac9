"""Moving a line, and the result branch that follows the root line."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from trio.to_thread import run_sync

from ramet.supervisor.errors import is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import DROPPED, Attempt
from ramet.supervisor.merge.result_branch import make_again, move_past_adopted
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.worktrees.patience import patiently
from ramet.supervisor.worktrees.pruning import confirm_whole


class Lines:
    """Moves the lines of a session, each first in the log and then in git.

    A line is a ref onto which work is merged. Top-level tasks merge into the root line, and children into their
    parent's. The result branch follows the root line, but only to commits on which the check passed.
    """

    def __init__(self, journal: Journal, repo: Repository, saved_refs: SavedRefs) -> None:
        self._journal = journal
        self._repo = repo
        self._saved_refs = saved_refs
        self._ref_lock = trio.StrictFIFOLock()  # refs move in the order of the log
        self._reported_obstacle: str | None = None
        self._root_holder = trio.StrictFIFOLock()

    def tip(self, line: int) -> str | None:
        """Return the line's commit, or None if the line does not exist yet."""
        known = self._journal.state.lines.get(line)
        return known.tip if known else None

    async def protect(self, line: int, tip: str, commit: str, slot: int = 0) -> None:
        """Keep the user's `git gc` from taking `commit`, to which the line may move from `tip`.

        It takes the place of the last commit in this `slot`. This raises `GitError` if a part of it has been taken
        already, and the caller must then make it again.
        """
        ref = self._journal.state.stack_ref(line, slot)
        async with self._ref_lock:
            await run_sync(self._put_under_ref, ref, tip, commit)

    def _put_under_ref(self, ref: str, tip: str, commit: str) -> None:
        self._repo.set_refs_unconfirmed({ref: commit})
        try:
            confirm_whole(self._repo, [commit], tip)
        except GitError:
            # A ref to a commit that is not whole would break the user's own git.
            self._repo.set_refs({ref: tip})
            raise

    async def move(
        self, line: int, new: str, green: bool | None, attempts: Sequence[Attempt] = (), known: tuple[str, ...] = ()
    ) -> None:
        """Move the line to the commit `new`, and mark `attempts` as merged.

        `green` says whether the check passed on `new`, and is None if it was not run. `known` lists the tests that
        were left out of it. The move is in the state before this first yields, and cancellation does not stop it
        half-way.
        """
        old = self.tip(line)
        numbers = tuple(attempt.number for attempt in attempts)
        self._journal.append(
            e.LineMoved(line=line, old=old, new=new, green=green, attempts=numbers, known_failures=known)
        )
        with trio.CancelScope(shield=True):
            await self._follow_log(line, old, new, green)
            for attempt in attempts:
                if attempt.landed:  # unless its work was found to be lost
                    self._journal.append(e.AttemptMoved(attempt.number, State.MERGED))

    async def drop(self, dropped: e.WorkDropped) -> None:
        """Move the root line on to a commit without some of its work, as `move` would."""
        self._journal.append(dropped)
        # These only tell those who follow the tasks. The first record has discarded them.
        for name in dropped.tasks:
            self._journal.append(e.TaskEnded(name, State.DISCARDED, DROPPED))
        with trio.CancelScope(shield=True):
            await self._follow_log(e.ROOT, dropped.old, dropped.new, dropped.green)

    async def take_back(self, record: e.TurnsTakenBack) -> None:
        """Take turns of the lead's back, and move the lines that held their work, as `move` would."""
        self._journal.append(record)
        with trio.CancelScope(shield=True):
            await self._journal.sync()
            async with self._ref_lock:
                await patiently(run_sync, self._repo.set_refs, self._journal.state.refs_of_take_backs([record]))
            for move in filter(None, (record.children, record.result)):
                await self._follow_log(move.line, move.old, move.new, move.green)

    @asynccontextmanager
    async def holding_root(self) -> AsyncIterator[None]:
        """Let nothing land on the root line meanwhile, so that a drop has its turn however busy the queue is."""
        try:
            async with self._root_holder:
                yield
        finally:
            self._journal.wake(None)

    async def wait_while_held(self, line: int) -> None:
        """Wait until work may land on the line. Nothing else runs between that moment and the return."""
        await self._journal.until(lambda: line != e.ROOT or not self._root_holder.locked())

    async def _follow_log(self, line: int, old: str | None, new: str, green: bool | None) -> None:
        """Carry out in git the move that has just been logged."""
        async with self._ref_lock:
            await self._journal.sync()
            is_there = old == new or await patiently(self._move_ref, line, old, new)
            if line == e.ROOT and green and is_there:
                await self._move_branch(new)

    async def _move_ref(self, line: int, old: str | None, new: str) -> bool:
        """Move the line's ref, even if the user has deleted it. Return False if git has pruned `new`."""
        try:
            await run_sync(self._repo.swap_ref, self._journal.state.line_ref(line), old, new)
        except GitError:
            await self._saved_refs.restore()
            return bool(await run_sync(self._repo.resolve, new))
        return True

    async def move_branch_to_result(self) -> None:
        """Move the result branch to the result, in case an earlier supervisor stopped before it could."""
        if result := self._journal.state.result:
            await self._move_branch(result)

    async def _move_branch(self, new: str) -> None:
        branch = self._journal.state.start.branch
        old = self._journal.state.branch_commit
        if old == new:
            return
        if worktree := await patiently(run_sync, self._repo.checked_out_at, branch):
            self._report_obstacle(f"it is checked out at {worktree}")
            return
        try:
            await patiently(run_sync, self._repo.swap_ref, f"refs/heads/{branch}", old, new)
        except GitError as error:
            if is_shortage(error):
                raise
            if not await run_sync(make_again, self._repo, self._journal.state, new):
                old = await run_sync(move_past_adopted, self._repo, self._journal.state, new)
                if old is None:
                    self._report_obstacle(await self._why_it_stays(error))
                    return
        # The line's record has announced this move. This one says that it was possible.
        self._journal.append(e.BranchMoved(old, new))

    async def _why_it_stays(self, error: GitError) -> str:
        state = self._journal.state
        tip = await run_sync(self._repo.resolve, f"refs/heads/{state.start.branch}")
        if tip in (None, state.branch_commit):
            return f"git could not move it ({error})"
        return "someone else has changed it"

    def _report_obstacle(self, obstacle: str) -> None:
        """Tell the user why the branch was not moved, unless the last notice gave the same reason."""
        if obstacle == self._reported_obstacle:
            return
        self._reported_obstacle = obstacle
        state = self._journal.state
        notice = (
            f"The branch {state.start.branch} was not moved, because {obstacle}. "
            f"The result is at {state.line_ref(e.ROOT)}."
        )
        self._journal.append(e.Noticed(notice))
