"""`ramet pr`: the result branch as one pull request."""

from dataclasses import dataclass

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.merge.history import publishable
from ramet.supervisor.merge.protected import protected
from ramet.supervisor.publish.remote import Remote, require_gh, target_of
from ramet.supervisor.text import count, listing, one_line
from ramet.supervisor.views import markdown

BODY_ROOM = 60_000  # GitHub takes 65,536 characters


@dataclass(frozen=True)
class PullRequestOptions:
    remote: str | None = None
    base: str | None = None
    title: str | None = None
    draft: bool = False
    push_only: bool = False
    flagged: bool = False


@dataclass(frozen=True)
class Published:
    session: str
    remote: str | None = None  # None if there was nothing to push
    branch: str | None = None
    commit: str | None = None
    url: str | None = None
    created: bool = False


def publish(repo: Repository, session: Session, options: PullRequestOptions) -> Published:
    commit, branch = session.result, session.start.branch
    if session.start.dirty:
        raise BadInput(
            "This session began with --dirty, so its result holds your uncommitted changes, and is not pushed. "
            "Run `ramet apply`, then commit and push yourself."
        )
    if session.settings.pr_each:
        raise BadInput(
            f"Session {session.id} ran with --pr-each, so each task has its own pull request. `ramet ps` lists them."
        )
    if commit is None:
        raise RametError(f"Session {session.id} has no result on which the check passed, so nothing was pushed.")
    if not (changed := repo.changed_files(session.foundation, commit)):
        return Published(session.id)
    if not options.flagged and (paths := protected(repo, session, changed)):
        raise RametError(
            f"Nothing was pushed: the result changes {listing(paths)}, which can run outside any sandbox, "
            "as a workflow does when it is pushed. Read it with `ramet diff`, then pass --allow-flagged."
        )
    remote = Remote(repo, target_of(repo, session.settings, session.start.checkout), options.remote)
    if not options.push_only:
        require_gh()
    remote.push(commit, branch)
    url = None if options.push_only else remote.open_requests(branch).get(branch)
    if url or options.push_only:
        return Published(session.id, remote.name, branch, commit, url)
    opening = [markdown.signature(session)]
    body = markdown.report(session, list(session.tasks.values()), opening, BODY_ROOM)
    url = remote.open_request(branch, options.title or _title(session), body, target=options.base, draft=options.draft)
    return Published(session.id, remote.name, branch, commit, url, True)


def _title(session: Session) -> str:
    merged = [task for task in session.tasks.values() if task.state is State.MERGED and not task.parent]
    if session.lead or len(merged) == 1:
        spec = (session.lead or merged[0]).spec
        return one_line(publishable(spec.objective, spec), 72)
    return one_line(f"{count(len(merged), 'task')} from {session.start.title}", 72)
