"""Making the repository and the log agree again, after a supervisor stopped at any point."""

from trio.to_thread import run_sync

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import WITH_WORKER, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.log.transcript import ModelReplied
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.worktrees.local import workspace_of


async def recover(services: Services) -> None:
    """Each step can be repeated, so a crash in here is recovered from like any other."""
    journal, repo = services.journal, services.workspaces.repo
    state = journal.state
    await run_sync(_remove_stale_locks, repo, state)
    refs = await run_sync(repo.refs, state.refs, f"refs/heads/{state.start.branch}")

    # The branch is moved before the record that says so.
    branch, root = refs.get(f"refs/heads/{state.start.branch}"), state.lines.get(e.ROOT)
    if branch and branch != state.branch_commit and branch in (root and root.tip, refs.get(state.line_ref(e.ROOT))):
        journal.append(e.BranchMoved(state.branch_commit, branch))
    await run_sync(_move_lines, repo, state, refs)
    await services.queues.lines.catch_up()

    for check in state.checks.values():
        if not check.finished:
            await workspace_of(services.workspaces, f"check-{check.started.check}").destroy()
    for task in state.unfinished:
        for attempt in task.latest.values():
            _settle(services, attempt, refs.get(state.attempt_ref(attempt)))
    for attempt in (attempt for observer in state.observers.values() for attempt in observer.attempts):
        _settle(services, attempt, None)
    await journal.sync()


def _settle(services: Services, attempt: Attempt, saved: str | None) -> None:
    journal = services.journal
    if saved and saved != attempt.tip and not workspace_of(services.workspaces, str(attempt.number)).filled:
        journal.append(e.WorkSaved(attempt.number, saved))
    if attempt.state is State.MERGING and attempt.landed:
        journal.append(e.AttemptMoved(attempt.number, State.MERGED))
    elif attempt.state is State.MERGING and attempt.task.observer:
        journal.append(e.AttemptMoved(attempt.number, State.UNCHANGED))
    elif attempt.state in WITH_WORKER:
        steps = (entry.event for entry in services.workspaces.session.transcript_reader(attempt).new_entries())
        external = choose(journal.state.settings, attempt.task.spec, attempt.lane).is_external
        for reply in [step for step in steps if isinstance(step, ModelReplied) and not external][attempt.replies :]:
            journal.append(e.TokensUsed(attempt.number, reply.usage))
        journal.append(e.AttemptMoved(attempt.number, State.PAUSED, "the supervisor died"))


def _move_lines(repo: Repository, state: Session, refs: dict[str, str]) -> None:
    """A line's move is logged first, so the log is right."""
    behind = {state.line_ref(n): line.tip for n, line in state.lines.items() if refs.get(state.line_ref(n)) != line.tip}
    for commit in {state.start.base, *behind.values()}:
        if repo.resolve(commit) is None:
            raise RametError(f"Session {state.id} needs the commit {commit}, which is no longer in {repo.root}.")
    if behind:
        repo.set_refs(behind)
    if e.ROOT not in state.lines:
        repo.git("update-ref", "-d", state.line_ref(e.ROOT))


def _remove_stale_locks(repo: Repository, state: Session) -> None:
    """Only this session's supervisor writes these refs, and it is this process."""
    for lock in [*(repo.common / state.refs).rglob("*.lock"), repo.common / f"refs/heads/{state.start.branch}.lock"]:
        lock.unlink(missing_ok=True)
