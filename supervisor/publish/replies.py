"""The comment that tells a pull request's reviewers what a run has done, and that marks it as done for later runs."""

from enum import Enum, auto

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.publish import prose
from ramet.supervisor.publish.marks import Mark, task_version, with_mark
from ramet.supervisor.publish.pasted import Pasted
from ramet.supervisor.views.markdown import code
from ramet.supervisor.views.pull_requests import causes
from ramet.supervisor.views.status import apart_from_known_failures

_ROOM_FOR_REPORT = 4000
_MAX_PARAGRAPHS = 20
_MAX_COMMAND = 400


class Outcome(Enum):
    """What came of tending a pull request."""

    PUSHED = auto()
    UNCHANGED = auto()
    EMPTY = auto()  # nothing would be left of its change, so nothing was pushed


def attempt_key(session: Session, attempt: Attempt) -> str:
    return f"{session.id}/{attempt.number}"


def reply(session: Session, attempt: Attempt, outcome: Outcome, own: str | None) -> str:
    """Return the comment. `own` is the commit that holds the attempt's work, if one was pushed."""
    tending = attempt.tending
    assert tending
    task = attempt.task
    paragraphs = [_opening(tending, outcome)]
    if task.spec.prompt and attempt.report:
        pasted = Pasted.into([*task.family(), *(session.tasks[name] for name in task.spec.needs)])
        report = pasted.removed_from(without_secrets(attempt.report))
        paragraphs.append(prose.paragraphs(report, _ROOM_FOR_REPORT, _MAX_PARAGRAPHS))
    if outcome is Outcome.PUSHED:
        paragraphs.append(_how_it_was_checked(session))
    paragraphs.append(f"Made with Ramet, in session {code(session.id)}.")
    mark = Mark(
        version=task_version(task),
        commit=own if task.spec.command else None,
        attempt=attempt_key(session, attempt),
        remarks=tending.remarks,
        checks_of=tending.head if tending.failed_checks else None,
        empty_at=tending.head if outcome is Outcome.EMPTY else None,
    )
    return with_mark("\n\n".join(filter(None, paragraphs)), mark)


def _opening(tending: e.TendingPlanned, outcome: Outcome) -> str:
    because = causes(tending, lambda name: prose.names([name], 1))
    if outcome is Outcome.PUSHED:
        return f"Updated for {because}."
    if outcome is Outcome.UNCHANGED:
        return f"Looked into {because}, and changed nothing."
    return f"Looked into {because}. Nothing is left of this change, so nothing was pushed, and it can be closed."


def _how_it_was_checked(session: Session) -> str:
    if not session.settings.check:
        return "No check was configured, so it is untested."
    return f"{code(session.settings.check, _MAX_COMMAND)} passed on these files{apart_from_known_failures(session)}."
