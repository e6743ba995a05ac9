"""Putting an attempt's work under its refs."""

from collections.abc import Mapping

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.history import work_message
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import tail
from ramet.supervisor.worktrees.workspace import Workspace


def snapshot_request(session: Session, attempt: Attempt, *, advance: bool = False, final: bool = False) -> m.Snapshot:
    return m.Snapshot(attempt.tip, work_message(session, attempt), advance, final)


async def save(
    services: Services, attempt: Attempt, workspace: Workspace, *, advance: bool = False, final: bool = False
) -> str | None:
    """Save all that the child has written. Returns the reason, if it must not be merged."""
    if attempt.sealed:
        return None
    saved = await workspace.snapshot(snapshot_request(services.journal.state, attempt, advance=advance, final=final))
    extras = {name: tip for name, tip in saved.extras.items() if tip not in attempt.extras}
    if saved.commit != attempt.tip or extras or attempt.kept:
        await keep(services, attempt, saved.commit, extras)
    elif workspace.node:  # a safeguard may hold edits that were undone since
        await run_sync(services.site.repo.set_refs, {services.journal.state.attempt_ref(attempt): attempt.tip})
    return tail(saved.refusal) if saved.refusal else None


async def safeguard(services: Services, attempt: Attempt, workspace: Workspace) -> None:
    """It moves only the ref, so steps leave no commits in the history. Recovery takes a ref that is ahead."""
    state = services.journal.state
    if commit := await workspace.safeguard(snapshot_request(state, attempt)):
        await run_sync(services.site.repo.set_refs, {state.attempt_ref(attempt): commit})


async def keep(services: Services, attempt: Attempt, commit: str, extras: Mapping[str, str] = {}) -> None:
    """Make `commit`, a descendant of the attempt's work so far, its saved work."""
    state = services.journal.state
    refs = {state.attempt_ref(attempt): commit} | {state.extra_ref(attempt, tip): tip for tip in extras.values()}
    with trio.CancelScope(shield=True):
        # A ref that only protects objects harms nothing if its record is lost. A record without its ref would lie.
        await run_sync(services.site.repo.set_refs, refs)
        await services.journal.record(e.WorkSaved(attempt.number, commit, dict(extras)))
