"""Making the repository and the log agree again, after a supervisor stopped at any point.

Each effect has a fixed order with its record. A line's move is logged first, so the log is right about lines. An
attempt's ref and the result branch are moved first, so the repository is right about those. Each step here can be
repeated, so a crash during recovery is recovered from like any other.
"""

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import WITH_WORKER, State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.log.transcript import ModelReplied
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.worktrees.factory import WorkspaceFactory


class Recovery:
    """Runs once, before a stored session goes on."""

    def __init__(
        self,
        journal: Journal,
        repo: Repository,
        folder: SessionFolder,
        workspaces: WorkspaceFactory,
        lines: Lines,
        saved_refs: SavedRefs,
    ) -> None:
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._folder = folder
        self._workspaces = workspaces
        self._lines = lines
        self._saved_refs = saved_refs
        self._branch_ref = f"refs/heads/{journal.state.start.branch}"

    async def recover(self) -> None:
        state = self._state
        await run_sync(self._remove_stale_locks)
        refs = await run_sync(self._repo.refs, state.refs, self._branch_ref)
        self._log_move_of_branch(refs)
        await self._saved_refs.require_base()
        await self._saved_refs.restore()
        if e.ROOT not in state.lines:
            await run_sync(self._repo.git, "update-ref", "-d", state.line_ref(e.ROOT))
        await self._lines.move_branch_to_result()
        for check in state.checks.values():
            if not check.finished:
                await self._workspaces.for_check(check.started.check).destroy()
        await self._workspaces.installs.remove_leftovers()
        for task in state.unfinished:
            for attempt in task.latest.values():
                self._log_saved_work(attempt, refs.get(state.attempt_ref(attempt)))
                self._settle(attempt)
        for observer in state.observers.values():
            for attempt in observer.attempts:
                self._settle(attempt)
        await self._journal.sync()

    def _remove_stale_locks(self) -> None:
        """Remove git's locks on the session's refs. Only its supervisor writes those, and that is this process."""
        common = self._repo.common
        for lock in [*(common / self._state.refs).rglob("*.lock"), common / f"{self._branch_ref}.lock"]:
            lock.unlink(missing_ok=True)

    def _log_move_of_branch(self, refs: dict[str, str]) -> None:
        """Log a move of the result branch that the dead supervisor made, as opposed to one of the user's."""
        state = self._state
        branch = refs.get(self._branch_ref)
        if not branch or branch == state.branch_commit:
            return
        if branch in (self._lines.tip(e.ROOT), refs.get(state.line_ref(e.ROOT))):
            self._journal.append(e.BranchMoved(state.branch_commit, branch))

    def _log_saved_work(self, attempt: Attempt, saved: str | None) -> None:
        """Take up a ref that is ahead of the log, unless the worktree is still there and so holds more."""
        if saved and saved != attempt.tip and not self._workspaces.for_attempt(attempt).filled:
            self._journal.append(e.WorkSaved(attempt.number, saved))

    def _settle(self, attempt: Attempt) -> None:
        """Give the attempt the state that its supervisor did not get to log."""
        if attempt.state is State.MERGING and attempt.landed:
            self._journal.append(e.AttemptMoved(attempt.number, State.MERGED))
        elif attempt.state is State.MERGING and attempt.task.observer:
            self._journal.append(e.AttemptMoved(attempt.number, State.UNCHANGED))
        elif attempt.state in WITH_WORKER:
            self._count_uncounted_replies(attempt)
            self._journal.append(e.AttemptMoved(attempt.number, State.PAUSED, "the supervisor died"))

    def _count_uncounted_replies(self, attempt: Attempt) -> None:
        # An external agent's replies carry no usage. Its calls are counted as they pass.
        if choose(self._state.settings, attempt.task.spec, attempt.lane).is_external:
            return
        steps = [entry.event for entry in self._folder.transcript_reader(attempt).intact_entries()]
        replies = [step for step in steps if isinstance(step, ModelReplied)]
        for reply in replies[attempt.replies :]:
            self._journal.append(e.TokensUsed(attempt.number, reply.usage))
