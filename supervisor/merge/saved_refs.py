"""Making a session's refs again after the user has deleted them, and finding out what git has pruned since.

The log names the commit of every ref, so a ref whose objects are still there is simply made again. A line whose tip is
gone goes back to its last commit that is whole. Each attempt that loses something gets a `WorkLost` record.

Nothing watches the refs. They are looked at when a step has failed, and when a supervisor starts and stops.
"""

from collections.abc import Collection, Mapping

import trio
from trio.to_thread import run_sync

from ramet.supervisor.errors import RametError, is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.pruning import confirm_whole

# The session may move one of its refs meanwhile, and git then refuses the whole transaction.
_TRIES = 5


class SavedRefs:
    """Keeps the refs of one session as its log has them."""

    def __init__(self, journal: Journal, repo: Repository, folder: SessionFolder) -> None:
        self.losses = 0  # how often something was found to be pruned
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._folder = folder
        self._lock = trio.Lock()

    async def confirm_line(self, number: int) -> None:
        """Make sure that the line's tip can be built on. That costs nothing if a branch holds it."""
        line = self._state.lines.get(number)
        if line is None or line.tip in (self._state.start.base, self._state.branch_commit):
            return
        if not await run_sync(self._repo.resolve, line.tip):
            await self.restore()

    async def restore(self) -> None:
        """Make each missing ref again, and log what can no longer be had."""
        async with self._lock:
            for tries_left in reversed(range(_TRIES)):
                try:
                    await self._restore_once()
                    return
                except GitError as error:
                    if is_shortage(error) or not tries_left:
                        raise

    async def _restore_once(self) -> None:
        state = self._state
        # An attempt's ref is set before its record, and a line's after its record. They are read in the other order.
        saved = self._refs_of_attempts()
        taken_back = state.refs_of_take_backs(state.take_backs)
        found = await run_sync(self._repo.refs, state.refs)
        if deleted := {ref: commit for ref, commit in taken_back.items() if ref not in found}:
            # Nothing builds on these, so one that git has pruned is simply left out.
            pruned = await run_sync(self._pruned, set(deleted.values()))
            saved |= {ref: commit for ref, commit in deleted.items() if commit not in pruned}
        missing = {ref: commit for ref, commit in saved.items() if ref not in found}
        behind = {ref: tip for ref, tip in self._refs_of_lines().items() if found.get(ref) != tip}
        if not missing and not behind:
            return
        await self.require_base()
        if await run_sync(self._pruned, {*missing.values(), *behind.values()}):
            gone = await run_sync(self._pruned, self._all_commits())
            self._log_losses(gone)
            missing = {ref: commit for ref, commit in missing.items() if commit not in gone}
            behind = {ref: tip for ref, tip in self._refs_of_lines().items() if found.get(ref) != tip}
        await self._journal.sync()
        await run_sync(self._swap_refs, found, missing | behind)
        notice = f"Refs under {state.refs} had been deleted, and were made again from the session's log."
        if missing and notice not in state.notices:
            self._journal.append(e.Noticed(notice))

    def _refs_of_attempts(self) -> dict[str, str]:
        refs = {}
        for attempt in self._state.attempts.values():
            if attempt.commit:
                refs[self._state.attempt_ref(attempt)] = attempt.commit
            for commit in attempt.extras:
                refs[self._state.extra_ref(attempt, commit)] = commit
        return refs

    def _refs_of_lines(self) -> dict[str, str]:
        return {self._state.line_ref(number): line.tip for number, line in self._state.lines.items()}

    def _all_commits(self) -> set[str]:
        commits = {move.new for line in self._state.lines.values() for move in line.moves}
        for attempt in self._state.attempts.values():
            commits.update((attempt.tip, *attempt.extras))
        return commits

    async def require_base(self) -> None:
        """Raise if the commit on which the session began is gone, as a pruned `--dirty` snapshot is."""
        state = self._state
        if not await run_sync(self._repo.resolve, state.start.base):
            raise RametError(
                f"Session {state.id} began on the commit {state.start.base[:12]}, which is no longer in "
                f"{self._repo.root}, so it cannot go on. Start a new session. "
                f"To remove this one: ramet gc --session {state.id} --older-than 0s --force"
            )

    def _pruned(self, commits: Collection[str]) -> set[str]:
        """Return those of the commits of which some part is gone."""
        listed = "".join(f"{commit}\n" for commit in commits).encode()
        rows = self._repo.git("cat-file", "--batch-check", stdin=listed).text.splitlines()
        absent = {row.split()[0] for row in rows if row.endswith(" missing")}
        present = set(commits) - absent
        if self._are_whole(present):
            return absent
        return absent | {commit for commit in present if not self._are_whole([commit])}

    def _are_whole(self, commits: Collection[str]) -> bool:
        try:
            confirm_whole(self._repo, commits, self._state.start.base)
        except GitError as error:
            if is_shortage(error):
                raise
            return False
        return True

    def _swap_refs(self, found: Mapping[str, str], wanted: Mapping[str, str]) -> None:
        """Set the `wanted` refs, unless one is no longer as it was `found`. To git, zeros mean that there is no ref."""
        commands = [f"update {ref} {new} {found.get(ref, '0' * len(new))}\n" for ref, new in wanted.items()]
        self._repo.git("update-ref", "--stdin", stdin="".join(commands).encode())

    def _log_losses(self, gone: set[str]) -> None:
        """Log the attempts before the lines, so that no crash leaves work merged that its line does not hold."""
        state = self._state
        broken_lines = [number for number, line in state.lines.items() if line.tip in gone]
        moves = [move for number in broken_lines for move in state.lines[number].moves]
        unmerged = {number for move in moves if move.new in gone for number in move.attempts}
        lost_before = self._tasks_with_lost_work()
        for attempt in state.attempts.values():
            if loss := self._loss_of(attempt, gone, unmerged=attempt.landed and attempt.number in unmerged):
                self._journal.append(loss)
        for number in broken_lines:
            self._journal.append(self._move_back(number, gone))
        self.losses += 1

        if names := sorted(self._tasks_with_lost_work() - lost_before):
            notice = f"The session's refs were deleted, and git has since pruned the work of {listing(names)}."
            self._journal.append(e.Noticed(notice))

    def _tasks_with_lost_work(self) -> set[str]:
        return {task.id for task in self._state.tasks.values() if task.attempt and task.attempt.lost and not task.ok}

    def _loss_of(self, attempt: Attempt, gone: set[str], *, unmerged: bool) -> e.WorkLost | None:
        task = attempt.task
        commits = [commit for commit in attempt.extras if commit in gone]
        had_no_work = attempt.state is State.UNCHANGED and not any(earlier.lost for earlier in attempt.chain)
        is_needed = not (attempt.lost or task.observer or had_no_work)
        if attempt.tip in gone and (attempt.commit or is_needed):
            commits.append(attempt.tip)
        if not commits and not unmerged:
            return None
        has_worktree = (self._folder.work / str(attempt.number) / "filled").exists()
        can_save_again = has_worktree and not attempt.landed and attempt.start not in gone
        return e.WorkLost(attempt.number, tuple(commits), unmerged=unmerged, can_save_again=can_save_again)

    def _move_back(self, number: int, gone: set[str]) -> e.LineMoved:
        """Return the move of a line to its last commit that is whole, or else to the base."""
        line = self._state.lines[number]
        for move in reversed(line.moves):
            if move.new not in gone:
                return e.LineMoved(number, line.tip, move.new, move.green, known_failures=move.known_failures)
        return e.LineMoved(number, line.tip, self._state.start.base, green=None)
