"""From events to state. It reads no clock and no file, so a live session and a stored one fold alike."""

from collections.abc import Iterable
from typing import assert_never

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Attempt, Check, Line, Session, Task
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import FINAL, NOT_LANDED, TRANSITIONS, IllegalTransition, State


def fold(entries: Iterable[Entry[e.Event]]) -> Session | None:
    """None for an empty log."""
    session = None
    for entry in entries:
        if session is None:
            session = begin(entry.event, entry.time)
        else:
            apply(session, entry.event, entry.time)
    return session


def begin(event: e.Event, time: float) -> Session:
    if not isinstance(event, e.SessionStarted):
        raise IllegalTransition(f"a log cannot begin with {type(event).__name__}")
    return Session(event, time, time, event.settings)


def apply(session: Session, event: e.Event, time: float) -> Task | None:
    """Advance `session` by one event. Returns the task concerned."""
    session.updated = time
    match event:
        case e.TaskAdded():
            return _add_task(session, event)
        case e.CancelRequested() | e.MessageSent() | e.TaskEnded() | e.AttemptStarted():
            task = session.tasks[event.task]
            _apply_to_task(session, task, event, time)
            return task
        case e.AttemptMoved() | e.WorkSaved() | e.WorktreeKept() | e.TokensUsed():
            attempt = session.attempts[event.attempt]
            _apply_to_attempt(attempt, event)
            return attempt.task
        case e.CheckStarted():
            session.checks[event.check] = Check(event)
        case e.CheckFinished():
            session.checks[event.check].finished = event
        case e.LineMoved():
            session.lines[event.line] = Line(event.new, event.green)
            for number in event.attempts:
                session.attempts[number].landed = True
        case e.BranchMoved():
            session.branch_commit = event.new
        case e.SessionStopped():
            session.stop = event
        case e.Noticed() | e.SandboxProved():
            pass
        case e.SessionStarted():
            raise IllegalTransition("a session starts once")
        case _:
            assert_never(event)
    return None


def _add_task(session: Session, event: e.TaskAdded) -> Task:
    if event.spec.id in session.tasks:
        raise IllegalTransition(f"task {event.spec.id} was added twice")
    parent = None if event.line == e.ROOT else session.attempts[event.line].task
    task = session.tasks[event.spec.id] = Task(event.spec, event.line, event.lead, parent)
    if parent:
        parent.children.append(task)
    return task


def _apply_to_task(
    session: Session, task: Task, event: e.CancelRequested | e.MessageSent | e.TaskEnded | e.AttemptStarted, time: float
) -> None:
    match event:
        case e.CancelRequested():
            task.cancel = event
        case e.MessageSent():
            task.messages.append(event)
        case e.TaskEnded():
            gives_up = task.state in NOT_LANDED and event.state is State.DISCARDED
            if event.state not in FINAL or (task.ending and not gives_up):
                raise IllegalTransition(f"task {task.id} cannot go from {task.state} to {event.state}")
            task.ending, task.ended = event, task.ended or time
        case e.AttemptStarted():
            attempt = session.attempts[event.attempt] = Attempt(event.attempt, task, event.start, time)
            task.attempts.append(attempt)


def _apply_to_attempt(attempt: Attempt, event: e.AttemptMoved | e.WorkSaved | e.WorktreeKept | e.TokensUsed) -> None:
    match event:
        case e.AttemptMoved():
            if event.state not in TRANSITIONS.get(attempt.state, ()):
                raise IllegalTransition(f"attempt {attempt.number} cannot go from {attempt.state} to {event.state}")
            attempt.state, attempt.reason = event.state, event.reason
            if event.result is not None:
                attempt.result = event.result
        case e.WorkSaved():
            attempt.commit = event.commit
            attempt.extras.update({commit: name for name, commit in event.extras.items()})
        case e.WorktreeKept():
            attempt.kept = event
        case e.TokensUsed():
            attempt.usage += event.usage
