"""Putting an attempt's work under its refs, and only then removing its worktree."""

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import DiskFull, is_shortage
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe, noticing
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.commit_messages import work_message
from ramet.supervisor.merge.own_history import settled_commits
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.scheduling.artifacts.keeping import ArtifactKeeper
from ramet.supervisor.text import one_line, tail
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.machine import Machine
from ramet.supervisor.worktrees.patience import patiently
from ramet.supervisor.worktrees.pruning import confirm_whole
from ramet.supervisor.worktrees.workspace import Workspace

_SAVE_TRIES = 10
_MAX_IGNORED = 10


def snapshot_request(session: Session, attempt: Attempt, *, advance: bool = False, final: bool = False) -> m.Snapshot:
    sides = [attempt.own_side, attempt.base] if attempt.own_side else None
    message = work_message(session, attempt, midway=advance)
    return m.Snapshot(attempt.tip, message, advance, final, sides=sides, settled=settled_commits(session, attempt))


def _record_of(attempt: Attempt, saved: m.Saved, extras: dict[str, str]) -> e.WorkSaved:
    """Return the record of a snapshot. The worker is not trusted to name any other commit as the one it replaces."""
    if saved.replaced in (attempt.tip, attempt.own_side, None):
        return e.WorkSaved(attempt.number, saved.commit, extras, saved.replaced)
    replaced = saved.replaced if saved.replaced in saved.extras.values() else None
    return e.WorkSaved(attempt.number, saved.commit, extras, replaced, amends_settled=True)


class WorkSaver:
    """Keeps the promise that no work is lost. Every attempt's worktree is removed through this class."""

    def __init__(
        self, journal: Journal, repo: Repository, workspaces: WorkspaceFactory, machine: Machine, saved_refs: SavedRefs
    ) -> None:
        self._journal = journal
        self._repo = repo
        self._workspaces = workspaces
        self._machine = machine
        self._saved_refs = saved_refs
        self.artifacts = ArtifactKeeper(journal, repo)
        self._losses_seen: dict[tuple[Task, int], int] = {}  # by lane

    async def may_be_due_to_pruning(self, task: Task, lane: int) -> bool:
        """After a lane's step has failed, return whether commits were found to be lost since it last asked.

        The log then says what is left, and the lane's next step follows from that.
        """
        await self._restore_refs()
        seen = self._losses_seen.get((task, lane), 0)
        self._losses_seen[task, lane] = self._saved_refs.losses
        return self._saved_refs.losses > seen

    async def _restore_refs(self) -> None:
        with noticing(self._journal, "Looking for deleted refs"):
            await self._saved_refs.restore()

    async def save(
        self, attempt: Attempt, workspace: Workspace, *, advance: bool = False, final: bool = False
    ) -> str | None:
        """Save all that the child has written. Return the reason, if that work must not be merged."""
        if attempt.read_only:
            return None
        request = snapshot_request(self._journal.state, attempt, advance=advance, final=final)
        return await self._save_with_retries(attempt, workspace, request)

    async def _save_for_the_last_time(self, attempt: Attempt, workspace: Workspace) -> str | None:
        """Save a worktree that is about to go. If the disk is full, its own build files may be what fills it."""
        if attempt.read_only:
            return None
        request = snapshot_request(self._journal.state, attempt, final=True)
        try:
            return await self._save_with_retries(attempt, workspace, request)
        except Exception as error:
            if not self._machine.explains_error(error):
                raise
        return await self._save_with_retries(attempt, workspace, request._replace(make_room=True))

    async def _save_with_retries(self, attempt: Attempt, workspace: Workspace, request: m.Snapshot) -> str | None:
        # Until they are under a ref, the user's `git gc --prune=now` can take the objects. The worktree still has them.
        for _ in range(_SAVE_TRIES - 1):
            try:
                return await self._save_once(attempt, workspace, request)
            except GitError as error:
                if is_shortage(error):
                    raise
            # If an earlier save is what was pruned, the next one must hold that work too.
            await self._restore_refs()
            request = request._replace(base=attempt.tip)
        return await self._save_once(attempt, workspace, request)

    async def safeguard(self, attempt: Attempt, workspace: Workspace) -> None:
        """Move only the ref, so that steps leave no commits in the history. Recovery takes up a ref that is ahead."""
        saved = await workspace.snapshot(snapshot_request(self._journal.state, attempt), current=True)
        await self._move_ref(attempt, saved.commit)

    async def keep(self, attempt: Attempt, commit: str) -> None:
        """Make `commit`, a descendant of the attempt's work so far, its saved work."""
        with trio.CancelScope(shield=True):
            # A ref that only protects objects harms nothing if its record is lost. A record without its ref would lie.
            await self._move_ref(attempt, commit)
            await self._journal.record(e.WorkSaved(attempt.number, commit, {}))

    async def replace(self, attempt: Attempt, commit: str, *, formatted: bool = False) -> None:
        """Make `commit`, which is another version of the attempt's work, its saved work. The old one keeps a ref."""
        replaced = attempt.tip if commit != attempt.tip else None
        with trio.CancelScope(shield=True):
            await run_sync(self._put_under_refs, attempt, commit, [replaced] if replaced else [])
            await self._journal.record(e.WorkSaved(attempt.number, commit, replaced=replaced, formatted=formatted))

    async def remove_leftover(self, attempt: Attempt) -> None:
        """Save and remove the worktree that a dead supervisor left for this attempt, if there is one."""
        workspace = self._workspaces.for_attempt(attempt)
        kept_for_the_user = attempt.kept and attempt.state is not State.MERGING
        if workspace.exists and not kept_for_the_user:
            await self.save_and_remove(attempt, workspace)

    async def save_and_remove(self, attempt: Attempt, workspace: Workspace, *, already_saved: bool = False) -> None:
        """Save and remove a dead child's worktree. It stays if saving fails. This cannot be cancelled."""
        with trio.CancelScope(shield=True):
            refusal = None
            try:
                # A checkout that never finished holds nothing of the child's, and would read as a mass deletion.
                if workspace.filled and not already_saved:
                    refusal = await patiently(self._save_for_the_last_time, attempt, workspace)
                await patiently(self.artifacts.keep, attempt, workspace)
            except Exception as error:
                await self._keep_unsaved(attempt, workspace, error)
                return
            if refusal and attempt.state is State.MERGING:
                self._journal.append(e.AttemptMoved(attempt.number, State.FAILED, refusal))
            await self._journal.sync()
            try:
                await patiently(workspace.destroy)
            except OSError as error:
                self._journal.append(e.Noticed(f"The worktree of {attempt.task.id} could not be removed: {error}"))

    async def _save_once(self, attempt: Attempt, workspace: Workspace, request: m.Snapshot) -> str | None:
        saved = await workspace.snapshot(request)
        extras = {name: tip for name, tip in saved.extras.items() if tip not in attempt.extras}
        if saved.commit != attempt.tip or extras or attempt.kept:
            record = _record_of(attempt, saved, extras)
            others = [*extras.values(), record.replaced] if record.replaced else list(extras.values())
            with trio.CancelScope(shield=True):
                await run_sync(self._put_under_refs, attempt, saved.commit, others)
                await self._journal.record(record)
        elif workspace.node:
            # A safeguard may hold edits that were undone since.
            await self._move_ref(attempt, attempt.tip)
        if saved.ignored and attempt.tip == attempt.base:
            paths = tuple(one_line(path, 200) for path in saved.ignored[:_MAX_IGNORED])
            self._journal.append(e.IgnoredFilesWritten(attempt.number, paths))
        return tail(saved.refusal) if saved.refusal else None

    def _put_under_refs(self, attempt: Attempt, commit: str, extras: list[str]) -> None:
        """Set the refs of a snapshot, and take them back unless it is whole. A broken ref would stop the user's git."""
        state = self._journal.state
        own_ref = state.attempt_ref(attempt)
        refs = {own_ref: commit} | {state.extra_ref(attempt, tip): tip for tip in extras}
        self._repo.set_refs_unconfirmed(refs)
        try:
            confirm_whole(self._repo, refs.values(), attempt.tip)
        except GitError:
            # To git, an id of zeros means that there is no such ref.
            earlier = dict.fromkeys(refs, "0" * len(commit))
            if attempt.commit:
                earlier[own_ref] = attempt.commit
            self._repo.set_refs(earlier)
            raise

    async def _keep_unsaved(self, attempt: Attempt, workspace: Workspace, error: Exception) -> None:
        await self._journal.record(e.WorktreeKept(attempt.number, str(workspace.keep()), describe(error)))
        if attempt.state is not State.MERGING:
            return
        if self._machine.explains_error(error):
            raise DiskFull from error
        self._journal.append(e.AttemptMoved(attempt.number, State.FAILED, "its work could not be saved"))

    async def _move_ref(self, attempt: Attempt, commit: str) -> None:
        await run_sync(self._repo.set_refs, {self._journal.state.attempt_ref(attempt): commit})
