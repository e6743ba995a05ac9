"""From events to state. It reads no clock and no file, so a live session and a stored one fold alike."""

from collections.abc import Iterable
from typing import assert_never

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Check, Line, Session
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import FINAL, LANDED, TRANSITIONS, Again, IllegalTransition, State
from ramet.supervisor.log.task import Approval, Attempt, Task

_OfTask = e.CancelRequested | e.MessageSent | e.OverlapFound | e.TaskEnded | e.TaskReopened | e.AttemptStarted
_OfAttempt = e.AttemptMoved | e.WorkSaved | e.WorktreeKept | e.TokensUsed | e.WorkFlagged


def fold(entries: Iterable[Entry[e.Event]]) -> Session | None:
    """None for an empty log."""
    session = None
    for entry in entries:
        if session is None:
            session = begin(entry)
        else:
            apply(session, entry)
    return session


def begin(entry: Entry[e.Event]) -> Session:
    if not isinstance(entry.event, e.SessionStarted):
        raise IllegalTransition(f"a log cannot begin with {type(entry.event).__name__}")
    session = Session(entry.event, entry.time, entry.time, entry.event.settings)
    for added in entry.event.tasks:
        _add_task(session, added)
    return session


def apply(session: Session, entry: Entry[e.Event]) -> Task | None:
    """Advance `session` by one event. Returns the task concerned."""
    event, session.updated = entry.event, entry.time
    if isinstance(event, e.TaskReopened) or (isinstance(event, e.TaskAdded) and event.sync):
        session.forgiven = len(session.checks)
    if isinstance(event, e.TokensUsed):
        session.usage += event.usage
        session.known_cost += event.usage.cost_usd or 0
    if isinstance(event, _OfTask):
        _apply_to_task(session, session.tasks[event.task], event, entry.time)
        return session.tasks[event.task]
    if isinstance(event, _OfAttempt):
        _apply_to_attempt(session.attempts[event.attempt], event, entry.time)
        return session.attempts[event.attempt].task
    match event:
        case e.TaskAdded():
            return _add_task(session, event)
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
        case e.SessionResumed():
            session.settings, session.retrying, session.stop = event.settings, event.retry, None
            session.forgiven = len(session.checks) if event.retry else session.forgiven
        case e.ApprovalAsked():
            approval = session.approvals[event.approval] = Approval(event, session.attempts[event.attempt])
            approval.attempt.task.approvals.append(approval)
            return approval.attempt.task
        case e.ApprovalDecided():
            session.approvals[event.approval].decided = event
            return session.approvals[event.approval].attempt.task
        case e.AccessDenied() if event.attempt is not None:
            session.attempts[event.attempt].task.denials.append(event)
            return session.attempts[event.attempt].task
        case e.HookFinished():
            session.hooks[event.run] = event
        case e.Noticed():
            session.notices.append(event.text)
        case e.SandboxProved() | e.SandboxWaived():
            pass
        case e.AccessDenied() | e.ConnectionMade() | e.HookStarted() | e.ServerStarted() | e.ShellOpened():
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
    task = session.tasks[event.spec.id] = Task(event, event.line, parent)
    if parent:
        parent.children.append(task)
    return task


def _apply_to_task(session: Session, task: Task, event: _OfTask, time: float) -> None:
    match event:
        case e.CancelRequested():
            task.cancel = event
        case e.MessageSent():
            task.messages.append(event)
        case e.OverlapFound():
            task.overlaps.append(event)
        case e.TaskEnded():
            gives_up = task.state not in LANDED and event.state is State.DISCARDED
            if event.state not in FINAL or (task.ending and not gives_up):
                raise IllegalTransition(f"task {task.id} cannot go from {task.state} to {event.state}")
            task.ending, task.ended = event, task.ended or time
        case e.TaskReopened():
            task.line, task.ending, task.ended, task.cancel = event.line, None, None, None
            task.reopenings, task.reopened_lanes = task.reopenings + 1, event.lanes
            for lane in task.latest.keys() & event.lanes:
                task.latest[lane].again = Again.REOPENED
        case e.AttemptStarted():
            previous = task.latest.get(event.lane)
            if event.attempt in session.attempts or (previous and not previous.again):
                raise IllegalTransition(f"attempt {event.attempt} of {task.id} is not due")
            attempt = Attempt(
                event.attempt, task, event.lane, task.line, previous, event.base, event.start, event.brief, time
            )
            session.attempts[event.attempt] = task.latest[event.lane] = attempt
            task.attempts.append(attempt)


def _apply_to_attempt(attempt: Attempt, event: _OfAttempt, time: float) -> None:
    match event:
        case e.AttemptMoved():
            if event.state not in TRANSITIONS.get(attempt.state, ()):
                raise IllegalTransition(f"attempt {attempt.number} cannot go from {attempt.state} to {event.state}")
            attempt.approved |= attempt.state is State.REVIEW and event.state is State.MERGING
            if event.state is State.MERGING or event.state in FINAL:
                attempt.stopped = attempt.stopped or time
            attempt.state, attempt.reason = event.state, event.reason
            attempt.again, attempt.conflicts = event.again, event.conflicts
            if event.result is not None:
                attempt.result = event.result
        case e.WorkSaved():
            attempt.commit, attempt.kept = event.commit, None
            attempt.extras.update({commit: name for name, commit in event.extras.items()})
        case e.WorktreeKept():
            attempt.kept = event
        case e.WorkFlagged():
            attempt.flagged = event.paths
        case e.TokensUsed():
            attempt.usage += event.usage
            attempt.replies += 1
