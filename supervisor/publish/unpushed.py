"""The user's own commits that go out with a pull request, because the work is built on them."""

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.publish.proposals import PullRequestOptions
from ramet.supervisor.publish.remote import GitHubRemote, base_branch
from ramet.supervisor.text import count, listing, one_line

_MAX_SUBJECTS = 3


def about_unpushed(repo: Repository, session: Session, options: PullRequestOptions) -> str | None:
    """Return a warning if the work is built on commits that the base branch lacked when it was last fetched."""
    if not repo.git("remote").text:
        return None
    remote = GitHubRemote(repo, base_branch(repo, session.settings, session.start.checkout), options.remote)
    name = f"{remote.route.target_remote}/{options.base or remote.base or 'HEAD'}"
    fetched = repo.resolve(f"refs/remotes/{name}")
    if fetched is None:
        return None
    log = repo.git("rev-list", "--no-commit-header", "--format=%s", session.foundation, f"^{fetched}").text
    subjects = [f'"{one_line(subject, 80)}"' for subject in log.splitlines()]
    if not subjects:
        return None
    return (
        f"This work is built on {count(len(subjects), 'commit')} that {name} lacked when you last fetched: "
        f"{listing(subjects, _MAX_SUBJECTS)}. A push sends those too, and the title and the body do not cover them. "
        f"Bring them into {name} first, or choose another --base."
    )
