"""Putting an attempt's work under its refs, and only then removing its worktree."""

from collections.abc import Mapping

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.errors import DiskFull, disk_is_full
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import describe
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.history import work_message
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import tail
from ramet.supervisor.worktrees.local import Workspace, workspace_of


def snapshot_request(session: Session, attempt: Attempt, *, advance: bool = False, final: bool = False) -> m.Snapshot:
    return m.Snapshot(attempt.tip, work_message(session, attempt), advance, final)


async def save(
    services: Services, attempt: Attempt, workspace: Workspace, *, advance: bool = False, final: bool = False
) -> str | None:
    """Save all that the child has written. Returns the reason, if it must not be merged."""
    if attempt.read_only:
        return None
    saved = await workspace.snapshot(snapshot_request(services.journal.state, attempt, advance=advance, final=final))
    extras = {name: tip for name, tip in saved.extras.items() if tip not in attempt.extras}
    if saved.commit != attempt.tip or extras or attempt.kept:
        await keep(services, attempt, saved.commit, extras)
    elif workspace.node:  # a safeguard may hold edits that were undone since
        await run_sync(services.workspaces.repo.set_refs, {services.journal.state.attempt_ref(attempt): attempt.tip})
    return tail(saved.refusal) if saved.refusal else None


async def safeguard(services: Services, attempt: Attempt, workspace: Workspace) -> None:
    """It moves only the ref, so steps leave no commits in the history. Recovery takes a ref that is ahead."""
    state = services.journal.state
    if commit := await workspace.safeguard(snapshot_request(state, attempt)):
        await run_sync(services.workspaces.repo.set_refs, {state.attempt_ref(attempt): commit})


async def keep(services: Services, attempt: Attempt, commit: str, extras: Mapping[str, str] = {}) -> None:
    """Make `commit`, a descendant of the attempt's work so far, its saved work."""
    state = services.journal.state
    refs = {state.attempt_ref(attempt): commit} | {state.extra_ref(attempt, tip): tip for tip in extras.values()}
    with trio.CancelScope(shield=True):
        # A ref that only protects objects harms nothing if its record is lost. A record without its ref would lie.
        await run_sync(services.workspaces.repo.set_refs, refs)
        await services.journal.record(e.WorkSaved(attempt.number, commit, dict(extras)))


async def save_and_remove(
    services: Services, attempt: Attempt, workspace: Workspace | None = None, *, saved: bool = False
) -> None:
    """Save and remove a dead child's worktree, if it has one. This cannot be cancelled."""
    journal = services.journal
    if workspace is None:
        workspace = workspace_of(services.workspaces, str(attempt.number))
        if not workspace.exists or (attempt.kept and attempt.state is not State.MERGING):
            return
    with trio.CancelScope(shield=True):
        try:
            # A checkout that never finished holds nothing of the child's, and would read as a mass deletion.
            refusal = await save(services, attempt, workspace, final=True) if workspace.filled and not saved else None
        except Exception as error:
            await journal.record(e.WorktreeKept(attempt.number, str(workspace.keep()), describe(error)))
            if attempt.state is not State.MERGING:
                return
            if disk_is_full(error):
                raise DiskFull from error
            journal.append(e.AttemptMoved(attempt.number, State.FAILED, "its work could not be saved"))
            return
        if refusal and attempt.state is State.MERGING:
            journal.append(e.AttemptMoved(attempt.number, State.FAILED, refusal))
        await journal.sync()
        try:
            await workspace.destroy()
        except OSError as error:
            journal.append(e.Noticed(f"The worktree of {attempt.task.id} could not be removed: {error}"))
