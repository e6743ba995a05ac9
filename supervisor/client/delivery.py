"""Moving work between a session and the user's checkout."""

from collections.abc import Callable

from ramet.supervisor.client import jobs, processes
from ramet.supervisor.client.decisions import Outcome, carry_out, read_outcome
from ramet.supervisor.client.lookup import repository_of, require_commits
from ramet.supervisor.control import protocol
from ramet.supervisor.errors import BadInput, RametError, Stopped
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.result_branch import commit_to_adopt

Say = Callable[[str], object]


def bring_in(repo: Repository, folder: SessionFolder, commit: str) -> Outcome:
    """Sync `commit` into the result, after finishing any earlier sync that was interrupted."""
    while True:
        session, tasks = carry_out(repo, folder, protocol.Sync(commit))
        if all(task.added.sync == commit or not task.ending for task in tasks):
            return session, tasks


def sync_revision(checkout: Repository, folder: SessionFolder, revision: str) -> Outcome:
    """Sync the commit that `revision` names in the user's checkout into the result."""
    require_commits(folder)
    commit = checkout.resolve(revision)
    if commit is None:
        raise BadInput(f'"{revision}" is not a commit in this repository. Check the name, or fetch it.')
    return bring_in(repository_of(folder), folder, commit)


def adopt_users_commits(repo: Repository, folder: SessionFolder, session: Session, say: Say, verdict: str) -> Session:
    """Sync what the user has committed on the result branch, and return the state afterwards.

    If that fails, the error begins with `verdict`.
    """
    commit = commit_to_adopt(repo, session)
    if commit is None:
        return session
    branch = session.start.branch
    say(f"You have committed on {branch}, so that is checked and synced into the result first.")
    session, syncs = bring_in(repo, folder, commit)
    for task in syncs:
        if not task.ending:
            raise Stopped(f"{verdict}: the sync has not finished. Run the command again.", session.exit)
        if task.state is not State.MERGED:
            raise RametError(
                f"{verdict}: your commits on {branch} could not be synced ({task.state}), because {task.reason}\n"
                "Mend them with another commit there, or take them off the branch."
            )
    return session


def sync_in_subprocess(checkout: Repository, folder: SessionFolder, revision: str) -> Outcome:
    """Do as `sync_revision` does, in a process of its own."""
    job = jobs.SyncRevision(folder=str(folder.path), revision=revision)
    return read_outcome(folder, processes.run_operation(job, checkout.root, list[str]))
