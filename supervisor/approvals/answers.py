"""Turning the user's answers to waiting approvals into events, for a live session and a stored one alike."""

import getpass
import os

from ramet.supervisor.approvals.judge import covers
from ramet.supervisor.approvals.prefixes import advice_for, is_open
from ramet.supervisor.approvals.saved import Saved
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Approval
from ramet.supervisor.text import listing, one_line


def find(session: Session, name: str | None) -> Approval:
    """Return the approval with this number, or the one that this task waits for. Without a name, only one may wait."""
    waiting = session.waiting_approvals
    digits = (name or "").removeprefix("#")
    # The digits are cut short because `int` refuses a very long number.
    if digits.isdecimal() and (numbered := session.approvals.get(int(digits[:18]))):
        others = [str(one.number) for one in waiting if one.attempt.task.id == name and one is not numbered]
        if others:
            raise BadInput(
                f"{name} is an approval's number, and the id of the task that waits in {others[0]}. "
                f"Give '#{name}' or '#{others[0]}'."
            )
        return numbered
    if digits.isdecimal() and name not in session.tasks:
        raise BadInput(f"Session {session.id} has no approval {one_line(digits)}. `ramet approvals` lists them.")
    if name:
        waiting = [approval for approval in waiting if approval.attempt.task is session.task(name)]
    if not waiting:
        for_task = f" for {one_line(name)}" if name else ""
        raise RametError(f"No approval is waiting{for_task} in session {session.id}.")
    if len(waiting) > 1:
        numbers = listing([str(approval.number) for approval in waiting], 10)
        raise BadInput(f"Approvals {numbers} are waiting. `ramet approvals` shows them; give the number of one.")
    return waiting[0]


def answer(session: Session, decided: e.ApprovalDecided) -> list[e.Event]:
    """Return the events that an answer leads to. An "always" also answers all who wait on the same thing."""
    approval = session.approvals.get(decided.approval)
    if approval is None or not approval.waiting:
        by = f"was answered by {approval.decided.by}" if approval and approval.decided else "is no longer waiting"
        raise RametError(f"Approval {decided.approval} {by}.")
    if approval.asked.plan:
        return _answer_plan(approval, decided)
    if decided.prefix:
        _check_prefix(decided.prefix, approval)
    saved = Saved().plus(approval.asked, decided)
    events: list[e.Event] = [decided]
    for other in session.waiting_approvals:
        if other is not approval and all(saved.allows(question.subject) for question in other.asked.questions):
            reason = f"as approval {approval.number}"
            events.append(e.ApprovalDecided(other.number, allowed=True, by=decided.by, reason=reason))
    return events


def _check_prefix(prefix: str, approval: Approval) -> None:
    """Raise BadInput unless the prefix starts a command of the approval, and says what that command runs."""
    covered = [question.subject for question in approval.asked.questions if covers(prefix, question.subject)]
    if not covered:
        raise BadInput(f'--prefix: no plain command of approval {approval.number} starts with "{prefix}".')
    if not is_open(prefix):
        return
    advice = advice_for(covered[0])
    raise BadInput(f'--prefix: "{prefix}" can be followed by any code, so it would allow everything. {advice}')


def _answer_plan(approval: Approval, decided: e.ApprovalDecided) -> list[e.Event]:
    if decided.always:
        raise BadInput("Each plan is approved by itself. Drop --always.")
    events: list[e.Event] = [decided]
    # Whatever the answer is, the attempt goes back to the gates, which act on it.
    if approval.attempt.state is State.REVIEW:
        events.append(e.AttemptMoved(approval.attempt.number, State.MERGING))
    return events


def numbers(events: list[e.Event]) -> list[int]:
    """Return the numbers of the approvals that these events decide."""
    return [event.approval for event in events if isinstance(event, e.ApprovalDecided)]


def by_the_user() -> str:
    """Return how the log names the person who runs this process."""
    try:
        return f"user {getpass.getuser()}"
    except (KeyError, OSError):
        return f"user {os.getuid()}"
