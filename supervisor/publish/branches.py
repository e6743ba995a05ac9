"""The names of the branches of `--pr-each`. A name follows from the task's id, so that a later session finds it."""

import hashlib
import re

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task

_NUMBER = re.compile(r"\.\d+$")
_WORDS_AND_DIGEST = re.compile(r"[A-Za-z0-9_-]+-[0-9a-f]{8}")


def prefix_of(session: Session) -> str:
    return session.settings.branch or "ramet"


def first_choice(session: Session, task: Task) -> str:
    """Return the name that the task's branch gets, unless an earlier pull request has left a branch of that name."""
    words = re.sub(r"[^A-Za-z0-9_]+", "-", task.id).strip("-")[:60]
    digest = hashlib.sha256(task.id.encode(errors="replace")).hexdigest()[:8]
    name = f"{words}-{digest}" if words else digest
    return f"{prefix_of(session)}/{name}"


def without_number(branch: str) -> str:
    """Return the first choice for which a branch stands. It has a number at its end if that name was taken."""
    return _NUMBER.sub("", branch)


def looks_like_a_tasks(session: Session, branch: str) -> bool:
    """Return whether the branch has a name such as `first_choice` makes, for a task that the session may not have."""
    name = without_number(branch).removeprefix(f"{prefix_of(session)}/")
    return bool(_WORDS_AND_DIGEST.fullmatch(name))
