"""What a later session must know about a pull request, kept as a hidden line in its body and in Ramet's comments.

A nightly job starts from a fresh clone, so the pull request is the only place that can remember anything.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import Annotated

import msgspec

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.publish.github_records import PullRequest, Remark
from ramet.supervisor.taskfiles.versions import version_of

_LINE = re.compile(r"(?m)^<!-- ramet (\{.*\}) -->\r?$")
_Commit = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{40}([0-9a-f]{24})?\Z")]


class Mark(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One hidden line. It holds only hashes, so that nothing in it can end the HTML comment."""

    job: str | None = None  # of the task file's path
    version: str | None = None  # of the task, as it was when this was written
    commit: _Commit | None = None  # Ramet's latest commit that holds no change of anyone else's
    attempt: str | None = None  # the attempt that wrote this comment, so that it does not write it twice
    remarks: tuple[str, ...] = ()  # those that the agent has been given
    checks_of: _Commit | None = None  # the commit whose failed checks have been looked into
    empty_at: _Commit | None = None  # the commit at which nothing was left of the change
    failed: str | None = None  # the update that the agent could not make
    failed_on: _Commit | None = None  # the commit of the base on which it tried


def with_mark(text: str, mark: Mark) -> str:
    return f"{text.rstrip()}\n\n<!-- ramet {msgspec.json.encode(mark).decode()} -->\n"


def mark_in(text: str) -> Mark | None:
    """Return the last mark in a body or a comment. One that someone has damaged counts as none."""
    found = _LINE.findall(text)
    try:
        return msgspec.json.decode(found[-1], type=Mark) if found else None
    except msgspec.DecodeError:
        return None


def marks_of(pull: PullRequest, remarks: Sequence[Remark]) -> list[Mark]:
    """Return the pull request's marks, oldest first. Anyone can comment, so a stranger's mark does not count."""
    texts = [pull.body, *(remark.body for remark in remarks if remark.own or remark.may_write)]
    return [mark for text in texts if (mark := mark_in(text))]


def latest_version(marks: Sequence[Mark]) -> str | None:
    return next((mark.version for mark in reversed(marks) if mark.version), None)


def job_of(session: Session) -> str | None:
    """Return what tells this task file's pull requests from those of other files."""
    path = session.source.path if session.source else None
    return _digest(path) if path else None


def task_version(task: Task) -> str:
    return task.added.version or version_of(task.spec)


def remark_key(remark: Remark) -> str:
    """Return a remark's name in a mark. It changes with the text, so that an edited remark is read again."""
    return _digest(f"{remark.id}\n{remark.body}")


def update_key(planned: e.TendingPlanned, version: str) -> str:
    """Return an update's name in a mark. It changes with the branch, the task and all that is asked for."""
    asked = (planned.head, version, planned.conflicts, planned.remarks, sorted(planned.failed_checks))
    return _digest(msgspec.json.encode(asked).decode())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
