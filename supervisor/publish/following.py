"""Letting an agent's follow-up start from what others have pushed to its pull request in the meantime."""

from msgspec.structs import replace

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.publish.remote import GitHubRemote
from ramet.supervisor.publish.remote_history import RemoteHistory


def may_follow_the_branch(previous: Attempt) -> bool:
    """Return whether the attempt after this one could start from the remote's branch, and not from its own files."""
    task = previous.task
    if task.spec.command or task.line != e.ROOT or not task.pull_request:
        return False
    met_a_conflict = previous.state is State.CONFLICT and previous.again in (Again.MERGE, Again.REOPENED)
    return met_a_conflict or not previous.has_unlanded_work


def plan_to_follow(
    repo: Repository, session: Session, remote: GitHubRemote, previous: Attempt
) -> e.TendingPlanned | None:
    """Return the plan to go on from the open pull request's branch, if someone else has moved that. This blocks."""
    task = previous.task
    pull = task.pull_request
    assert pull
    history = RemoteHistory(repo, session, remote)
    head = history.tip_of_branch(pull.branch)
    if head is None or head in _known_tips(previous) or not remote.find_pull_request(pull.branch):
        return None
    base_branch = task.tending.base_branch if task.tending else remote.base
    base = (history.tip_of_base(base_branch) if base_branch else None) or session.start.base
    fork_point = history.fork_point(head, base)
    if fork_point is None:
        return None

    if task.tending and previous.owes_a_reply and previous.has_unlanded_work:
        takes_in_base = task.tending.conflicts or task.tending.failed_checks
        planned = replace(task.tending, head=head, base=base if takes_in_base else fork_point)
    else:
        planned = e.TendingPlanned(
            task=task.id, branch=pull.branch, url=pull.url, head=head, base=fork_point, base_branch=base_branch or ""
        )
    history.keep(planned)
    return planned


def _known_tips(previous: Attempt) -> set[str]:
    """Return the commits of the branch that hold nothing which the agent's files lack."""
    task = previous.task
    tips = {task.tending.head} if task.tending else set()
    return tips | {attempt.push.commit or attempt.tip for attempt in task.attempts if attempt.push}
