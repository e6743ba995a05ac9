"""The comment that tells a pull request's reviewers what a run has done, and that marks it as done for later runs."""

from enum import Enum, auto

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.publish import prose
from ramet.supervisor.publish.marks import Mark, task_version, update_key, with_mark
from ramet.supervisor.publish.needs import ONLY_OTHERS_LEFT
from ramet.supervisor.publish.pasted import Pasted
from ramet.supervisor.views.markdown import code
from ramet.supervisor.views.pull_requests import causes
from ramet.supervisor.views.status import apart_from_known_failures

_ROOM_FOR_REPORT = 4000
_MAX_PARAGRAPHS = 20
_MAX_COMMAND = 400
_MAX_REASON = 600


class Outcome(Enum):
    """What came of tending a pull request."""

    PUSHED = auto()
    UNCHANGED = auto()
    EMPTY = auto()  # nothing would be left of its change, so nothing was pushed
    FAILED = auto()  # the agent's work did not pass, or the agent gave up


def attempt_key(session: Session, attempt: Attempt, outcome: Outcome) -> str:
    """Return the name of a comment in its mark. Work that has failed can still be pushed later."""
    key = f"{session.id}/{attempt.number}"
    return f"{key}/failed" if outcome is Outcome.FAILED else key


def reply(session: Session, attempt: Attempt, outcome: Outcome, own: str | None) -> str:
    """Return the comment. `own` is the commit that holds the attempt's work, if one was pushed."""
    tending = attempt.tending
    assert tending
    task = attempt.task
    if outcome is Outcome.FAILED:
        return _about_failure(session, attempt, tending)
    paragraphs = [_opening(tending, outcome, is_command=bool(task.spec.command))]
    if task.spec.prompt and attempt.report:
        report = _fit_to_publish(session, attempt, attempt.report)
        paragraphs.append(prose.paragraphs(report, _ROOM_FOR_REPORT, _MAX_PARAGRAPHS))
    if outcome is Outcome.PUSHED:
        paragraphs.append(_how_it_was_checked(session))
    paragraphs.append(_signature(session))
    mark = Mark(
        version=task_version(task),
        commit=(own or tending.own) if task.spec.command else None,
        attempt=attempt_key(session, attempt, outcome),
        remarks=tending.remarks,
        checks_of=tending.head if tending.failed_checks else None,
        empty_at=tending.head if outcome is Outcome.EMPTY else None,
    )
    return with_mark("\n\n".join(filter(None, paragraphs)), mark)


def _about_failure(session: Session, attempt: Attempt, tending: e.TendingPlanned) -> str:
    """Return the comment on an update that has failed. Its mark calls nothing done, so that all is asked for again."""
    # The later lines of a reason are the output of a check, which is not for everyone to read.
    reason = (attempt.reason or "").partition("\n")[0].rstrip(":.")
    shown = prose.line(_fit_to_publish(session, attempt, reason), _MAX_REASON)
    text = f"Could not update this for {_causes(tending)}, so nothing was pushed: {shown}."
    mark = Mark(
        attempt=attempt_key(session, attempt, Outcome.FAILED),
        failed=update_key(tending, task_version(attempt.task)),
        failed_on=tending.base,
    )
    return with_mark(f"{text}\n\n{_signature(session)}", mark)


def _fit_to_publish(session: Session, attempt: Attempt, text: str) -> str:
    task = attempt.task
    pasted = Pasted.into([*task.family(), *(session.tasks[name] for name in task.spec.needs)])
    return pasted.removed_from(without_secrets(text))


def _signature(session: Session) -> str:
    return f"Made with Ramet, in session {code(session.id)}."


def _causes(tending: e.TendingPlanned) -> str:
    return causes(tending, lambda name: prose.names([name], 1))


def _opening(tending: e.TendingPlanned, outcome: Outcome, *, is_command: bool) -> str:
    because = _causes(tending)
    if outcome is Outcome.PUSHED:
        return f"Updated for {because}."
    if outcome is Outcome.UNCHANGED:
        return f"Looked into {because}, and changed nothing."
    if is_command and tending.own != tending.head:
        return f"Looked into {because}. Nothing was pushed: {ONLY_OTHERS_LEFT}. Close it unless that is still wanted."
    return f"Looked into {because}. Nothing is left of this change, so nothing was pushed, and it can be closed."


def _how_it_was_checked(session: Session) -> str:
    if not session.settings.check:
        return "No check was configured, so it is untested."
    return f"{code(session.settings.check, _MAX_COMMAND)} passed on these files{apart_from_known_failures(session)}."
