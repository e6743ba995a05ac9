"""The message of the commit that takes dropped work out."""

from collections.abc import Sequence

from ramet.supervisor.delivery.pieces import Piece
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.commit_messages import describe
from ramet.supervisor.text import count


def revert_message(repo: Repository, session: Session, pieces: Sequence[Piece]) -> str:
    """Return the message for reverting these pieces. It begins as git's own does, which linters accept. This blocks."""
    rounds: dict[Task, dict[Attempt, None]] = {}
    for piece in pieces:
        rounds.setdefault(piece.task, {})[piece.attempt] = None
    subjects = [describe(repo, session, list(attempts)).subject for attempts in rounds.values()]
    if len(subjects) == 1:
        paragraphs = [f'Revert "{subjects[0]}"', "This change is no longer wanted."]
    else:
        listed = "\n".join(f"- {subject}" for subject in subjects)
        paragraphs = [f"Revert {count(len(subjects), 'change')}", "These changes are no longer wanted:", listed]
    return "\n\n".join([*paragraphs, f"Ramet-Session: {session.id}\n"])
