"""Folding the events that add a task or concern one, and those that start its attempts."""

from collections.abc import Iterable

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Approval, Attempt, Question, Task
from ramet.supervisor.settings.schema import TaskSpec

PLAN_SKILL = "plan"


TaskEvent = (
    e.CancelRequested
    | e.MessageSent
    | e.OverlapFound
    | e.TaskEnded
    | e.TaskReopened
    | e.AttemptStarted
    | e.CompactionRequested
)


def add_task(session: Session, event: e.TaskAdded) -> Task:
    parent = None if event.line == e.ROOT else session.attempts[event.line].task
    task = Task(event, line=event.line, parent=parent, planning=PLAN_SKILL in event.skills)
    if event.spec.role:
        task.role = session.roles[event.spec.role]
    session.tasks[task.id] = task
    if parent:
        parent.children.append(task)
    if event.lead:
        session.lead = task
        task.interactive = session.interactive
    if event.sync:
        forgive_checks(session)
    return task


def add_attempt(session: Session, attempt: Attempt) -> None:
    session.attempts[attempt.number] = attempt
    attempt.task.latest[attempt.lane] = attempt
    attempt.task.attempts.append(attempt)
    attempt.tending = attempt.original.tending if attempt.original else attempt.task.tending


def apply_to_task(session: Session, task: Task, event: TaskEvent, time: float) -> None:
    match event:
        case e.CancelRequested():
            task.cancel = event
            task.has_late_message = False
        case e.MessageSent():
            deliver_message(task, event)
        case e.CompactionRequested():
            task.compactions += 1
        case e.OverlapFound():
            task.overlaps.append(event)
        case e.TaskEnded():
            task.ending = event
            task.ended = task.ended or time
            if not task.pull_request:
                session.opening.discard(task)
        case e.TaskReopened():
            forgive_checks(session)
            if event.message:
                deliver_message(task, event.message)
            _give_another_go(task, event)
        case e.AttemptStarted():
            _start_attempt(session, task, event, time)


def deliver_message(task: Task, event: e.MessageSent) -> None:
    task.messages.append(event)
    for question in task.questions:
        if question.number in event.answers:
            question.answer = event
    if PLAN_SKILL in event.skills:
        task.planning = True
    if event.sender != "ramet":
        task.halted = event.halt
        for attempt in task.attempts:
            attempt.waits_for = ()
    if event.sender == "user":
        clear_stalls(task.attempts)
        is_late = task.interactive and (task.cancel or task.settled or task.state is State.MERGING)
        if is_late and not task.has_late_message:
            task.has_late_message = True
            task.first_late_message = len(task.messages) - 1


def _give_another_go(task: Task, event: e.TaskReopened) -> None:
    begins_a_round = task.finished_round is not None and not event.judges_again
    task.rounds.reopen(task.spec.max_rounds, begins_a_round=begins_a_round, judges_again=event.judges_again)
    reopen_task(task, event)


def reopen_task(task: Task, event: e.TaskReopened) -> None:
    task.line = event.line
    task.ending = None
    task.ended = None
    task.cancel = None
    task.removed = False
    task.is_taken_back = False
    task.reopenings += 1
    task.reopened_lanes = event.lanes
    if not event.judges_again:
        for lane in task.latest.keys() & event.lanes:
            task.latest[lane].again = Again.REOPENED


def _start_attempt(session: Session, task: Task, event: e.AttemptStarted, time: float) -> None:
    attempt = Attempt(
        number=event.attempt,
        task=task,
        lane=event.lane,
        line=task.line,
        previous=task.latest.get(event.lane),
        builds_on=tuple(session.attempts[number] for number in event.builds_on),
        base=event.base,
        start=event.start,
        brief=event.brief,
        own_side=event.own_side,
        started=time,
        planning=task.planning,
    )
    add_attempt(session, attempt)
    for below in attempt.builds_on:
        below.built_upon_by.append(attempt)
    task.has_late_message = False
    if session.settings.pr_each and task.may_open_a_pull_request:
        session.opening.add(task)


def begin_survey(session: Session, event: e.PullRequestsSurveyed) -> None:
    session.survey = event
    session.opening = {task for task in session.opening if not task.pull_request}  # the survey counts the others
    for task in session.unfinished:
        if not task.attempts:
            task.pull_request = None
            task.tending = None


def ask_question(session: Session, event: e.QuestionAsked) -> Task:
    attempt = session.attempts[event.attempt]
    question = Question(event, attempt, withdrawn="unattended" if event.unattended else None)
    session.questions[event.question] = question
    attempt.task.questions.append(question)
    return attempt.task


def withdraw_question(question: Question, event: e.QuestionWithdrawn) -> Task:
    question.withdrawn = event.reason
    return question.attempt.task


def ask_approval(session: Session, event: e.ApprovalAsked) -> Task:
    attempt = session.attempts[event.attempt]
    approval = Approval(event, attempt)
    session.approvals[event.approval] = approval
    attempt.task.approvals.append(approval)
    return attempt.task


def decide_approval(approval: Approval, event: e.ApprovalDecided) -> Task:
    approval.decided = event
    task = approval.attempt.task
    # A plan that is denied with a reason is revised, so the task goes on planning.
    if approval.asked.plan and (event.allowed or not event.reason):
        task.planning = False
    return task


def ask_observer(session: Session, event: e.ObserverAsked, time: float) -> Task:
    if event.observer not in session.observers:
        spec = TaskSpec(id=f"@{event.observer}", prompt=event.observer, read_only=True)
        session.observers[event.observer] = Task(e.TaskAdded(spec), line=e.ROOT, parent=None, observer=event.observer)
    task = session.observers[event.observer]
    # The scout keeps one conversation. The other observers come fresh to each question.
    previous = task.latest.get(1) if event.observer == "scout" else None
    attempt = Attempt(
        number=event.attempt,
        task=task,
        lane=1,
        line=e.ROOT,
        previous=previous,
        base=event.commit,
        start=event.commit,
        brief=event.text,
        started=time,
        asked=event,
    )
    add_attempt(session, attempt)
    session.attempts[event.asker].consulted.append(attempt)
    return task


def forgive_checks(session: Session) -> None:
    """Let the checks that have failed so far be run again."""
    session.forgiven = len(session.checks)


def clear_stalls(attempts: Iterable[Attempt]) -> None:
    """Let stalled attempts try again."""
    for attempt in attempts:
        attempt.stalled = None
