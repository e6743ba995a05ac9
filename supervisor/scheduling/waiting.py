"""Whether a task can go on by itself, and if not, what it waits for.

This is the one answer to that question. The scheduler asks it to know when to pause the session, and clients ask it to
know when to stop waiting. It depends only on the state of the log, so both get the same answer.
"""

from collections.abc import Iterable
from enum import Enum, auto

from msgspec import Struct

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, LANDED, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.models.pacing import begun, held_back


class Needs(Enum):
    """What a lane needs before it can go on."""

    TASKS = auto()  # other tasks must go on: one that it depends on, its own children, or a parent that it asked
    REVIEW = auto()  # the user must merge or discard its work, or decide on its plan
    RESUME = auto()  # a limit or an outage has stopped it
    APPROVAL = auto()  # its agent is alive, and has asked for permission
    ANSWER = auto()  # its agent is alive, and has asked the user a question
    MESSAGE = auto()  # its agent is alive, and the user has halted it


class Wait(Struct, frozen=True):
    """What one lane of a task is waiting for."""

    needs: Needs
    tasks: tuple[Task, ...] = ()

    @property
    def holds_an_agent(self) -> bool:
        """Whether a live agent expects an answer, so that the session must keep running for it."""
        return self.needs in (Needs.APPROVAL, Needs.ANSWER, Needs.MESSAGE)


def waits_of(session: Session, task: Task, admitted: int | None = None) -> list[Wait]:
    """Return what each unfinished lane waits for. The list is empty if the task has ended or can go on by itself.

    `admitted` is how many tasks count against `--limit`. A caller that asks about many tasks counts them once.
    """
    if task.awaits_verdict and not task.cancel:
        return [Wait(Needs.RESUME)] if task.attempt and task.attempt.stalled else []
    if task.ending or task.stop_reason:
        return []
    if need := blocking_need(session, task):
        # A need that has ended without landing is about to end this task too.
        return [] if need.ending else [Wait(Needs.TASKS, (need,))]
    waits = []
    for lane in task.open_lanes:
        if task.lane_state(lane) in FINAL:
            continue
        wait = _wait_of_lane(session, task, lane, admitted)
        if wait is None:
            return []
        waits.append(wait)
    return waits


def at_rest(session: Session, tasks: Iterable[Task], besides: Task | None = None) -> bool:
    """Return whether each of the tasks has ended, or can go on only after the user or `besides` has done something."""
    to_visit = list(tasks)
    seen = {*to_visit, besides} if besides else set(to_visit)
    admitted = len(begun(session))
    while to_visit:
        task = to_visit.pop()
        waits = waits_of(session, task, admitted)
        if not waits and not task.ending:
            return False
        others = {other for wait in waits for other in wait.tasks} - seen
        seen |= others
        to_visit.extend(others)
    return True


def blocking_need(session: Session, task: Task) -> Task | None:
    """Return the first of the task's needs that has not landed. Needs no longer matter once its work is under way."""
    if any(task.lane_state(lane) is not State.QUEUED for lane in task.open_lanes):
        return None
    for name in task.spec.needs:
        need = session.tasks[name]
        if not need.ending or need.state not in LANDED:
            return need
    return None


def _wait_of_lane(session: Session, task: Task, lane: int, admitted: int | None) -> Wait | None:
    attempt = task.latest.get(lane)
    if attempt is None:
        return Wait(Needs.RESUME) if held_back(session, task, admitted) else None
    if attempt.stalled:
        return Wait(Needs.RESUME)
    if attempt.state is State.REVIEW:
        return Wait(Needs.REVIEW)
    if attempt.state is State.IDLE:
        return Wait(Needs.MESSAGE) if task.halted else None
    if attempt.state is not State.WAITING:
        return None
    if any(approval.waiting and approval.attempt is attempt for approval in task.approvals):
        return Wait(Needs.APPROVAL)
    if attempt.waits_for:
        return _wait_for_children(session, attempt)
    if question := attempt.open_question:
        if question.asked.to == "parent" and task.parent:
            return Wait(Needs.TASKS, (task.parent,))
        return Wait(Needs.ANSWER)
    return None


def _wait_for_children(session: Session, attempt: Attempt) -> Wait | None:
    # With a question open, the parent's wait ends as soon as its other children have come to rest.
    if attempt.questions_of_children:
        return None
    children = [session.tasks[name] for name in attempt.waits_for]
    unfinished = tuple(child for child in children if not child.ending)
    if attempt.waits_for_any and len(unfinished) < len(children):
        return None
    return Wait(Needs.TASKS, unfinished) if unfinished else None
