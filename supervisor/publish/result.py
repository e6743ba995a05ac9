"""`ramet pr`: the result branch as one pull request."""

from dataclasses import dataclass, replace

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.merge.commit_messages import publishable
from ramet.supervisor.merge.protected import protected_paths
from ramet.supervisor.merge.result_branch import require_adopted
from ramet.supervisor.publish.remote import MAX_BODY_LENGTH, GitHubRemote, base_branch, require_gh
from ramet.supervisor.text import count, listing, one_line
from ramet.supervisor.views import markdown


@dataclass(frozen=True)
class PullRequestOptions:
    """The options of `ramet pr`."""

    remote: str | None = None
    base: str | None = None
    title: str | None = None
    draft: bool = False
    push_only: bool = False
    flagged: bool = False  # whether a result that changes protected files may be pushed


@dataclass(frozen=True)
class Published:
    """What `ramet pr` pushed, and the pull request that it opened or found."""

    session: str
    remote: str | None = None  # None if there was nothing to push
    branch: str | None = None
    commit: str | None = None
    url: str | None = None
    created: bool = False  # False if the pull request was open already


def publish(repo: Repository, session: Session, options: PullRequestOptions) -> Published:
    """Push the result branch, and open a pull request for it unless one is open."""
    commit = _require_result(session)
    require_adopted(repo, session)
    changed = repo.changed_files(session.foundation, commit)
    if not changed:
        return Published(session.id)
    if not options.flagged and (paths := protected_paths(repo, session, changed)):
        raise RametError(
            f"Nothing was pushed: the result changes {listing(paths)}, which can act outside any sandbox, "
            "as a workflow does when it is pushed. Read it with `ramet diff`, then pass --allow-flagged."
        )
    remote = GitHubRemote(repo, base_branch(repo, session.settings, session.start.checkout), options.remote)
    if not options.push_only:
        require_gh()

    branch = session.start.branch
    remote.push(commit, branch)
    pushed = Published(session=session.id, remote=remote.name, branch=branch, commit=commit)
    if options.push_only:
        return pushed
    if url := remote.find_pull_request(branch):
        return replace(pushed, url=url)

    body = markdown.report(session, list(session.tasks.values()), [markdown.signature(session)], MAX_BODY_LENGTH)
    title = options.title or _title(session)
    url = remote.create_pull_request(branch, title, body, base=options.base, draft=options.draft)
    return replace(pushed, url=url, created=True)


def _require_result(session: Session) -> str:
    """Return the session's result, or raise if it has none that may be pushed."""
    if session.start.dirty:
        raise BadInput(
            "This session began with --dirty, so its result holds your uncommitted changes, and is not pushed. "
            "Run `ramet apply`, then commit and push yourself."
        )
    if session.settings.pr_each:
        raise BadInput(
            f"Session {session.id} ran with --pr-each, so each task has its own pull request. `ramet ps` lists them."
        )
    if session.result is None:
        raise RametError(f"Session {session.id} has no result on which the check passed, so nothing was pushed.")
    return session.result


def _title(session: Session) -> str:
    """Return the objective of the lead or of the only merged task, or else a count of the merged tasks."""
    merged = [task for task in session.tasks.values() if task.state is State.MERGED and not task.parent]
    if session.lead or len(merged) == 1:
        spec = (session.lead or merged[0]).spec
        return one_line(publishable(spec.objective, spec), 72)
    return one_line(f"{count(len(merged), 'task')} from {session.start.title}", 72)
