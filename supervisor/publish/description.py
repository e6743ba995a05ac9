"""The title and the body of a pull request."""

from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.commit_messages import describe
from ramet.supervisor.publish.remote import MAX_BODY_LENGTH
from ramet.supervisor.views import markdown


def title_and_body(repo: Repository, session: Session, contents: Contents, *, is_whole: bool) -> tuple[str, str]:
    """Describe these contents. `is_whole` says that they are all of the session's result. This blocks."""
    attempts = [piece.attempt for piece in contents.pieces]
    tasks = list(session.tasks.values() if is_whole else dict.fromkeys(attempt.task for attempt in attempts))
    body = markdown.report(session, tasks, [markdown.signature(session)], MAX_BODY_LENGTH)
    return describe(repo, session, attempts).subject, body
