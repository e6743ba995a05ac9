"""From events to state. It reads no clock and no file, so a live session and a stored one fold alike."""

from collections.abc import Iterable
from typing import assert_never

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Check, Line, Session
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import FINAL, LANDED, TRANSITIONS, Again, IllegalTransition, State
from ramet.supervisor.log.task import Approval, Attempt, Task
from ramet.supervisor.settings.schema import TaskSpec

PLAN_SKILL = "plan"

_OfTask = (
    e.CancelRequested
    | e.MessageSent
    | e.OverlapFound
    | e.TaskEnded
    | e.TaskReopened
    | e.AttemptStarted
    | e.CompactionRequested
)
_OfAttempt = (
    e.AttemptMoved | e.AttemptStalled | e.WorkSaved | e.WorktreeKept | e.TokensUsed | e.WorkFlagged | e.AttemptPlaced
)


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
    session = Session(
        entry.event, entry.time, entry.time, entry.event.settings, entry.event.repository, entry.event.checkout
    )
    session.skills, session.goal = {skill.name: skill for skill in entry.event.skills}, entry.event.goal
    session.interactive = entry.event.interactive
    for added in entry.event.tasks:
        _add_task(session, added)
    return session


def apply(session: Session, entry: Entry[e.Event]) -> Task | None:
    """Advance `session` by one event. Returns the task concerned."""
    event = entry.event
    _count(session, event, entry.time)
    if isinstance(event, e.TaskReopened) or (isinstance(event, e.TaskAdded) and event.sync):
        session.forgiven = len(session.checks)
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
            session.interactive = event.interactive
            _release(session.attempts.values())
            for task in session.tasks.values():
                task.interactive, task.halted = task.lead and event.interactive, task.halted and event.interactive
        case e.SessionMoved():
            session.repository, session.checkout = event.repository, event.checkout
        case e.PushStarted():
            session.attempts[event.attempt].task.pushed = event.branch
        case e.PullRequestFound():
            session.tasks[event.task].pull_request = event
            if event.attempt:
                session.attempts[event.attempt].landed = True
            return session.tasks[event.task]
        case e.SettingsChanged():
            session.settings, session.changes = event.settings, session.changes + 1
            _release(session.attempts.values())
        case e.ApprovalAsked():
            approval = session.approvals[event.approval] = Approval(event, session.attempts[event.attempt])
            approval.attempt.task.approvals.append(approval)
            return approval.attempt.task
        case e.ApprovalDecided():
            approval = session.approvals[event.approval]
            approval.decided = event
            approval.attempt.task.planning &= not (approval.asked.plan and (event.allowed or not event.reason))
            return approval.attempt.task
        case e.ObserverAsked():
            return _ask_observer(session, event, entry.time)
        case e.SkillLoaded():
            session.skills[event.skill.name] = event.skill
        case e.GoalPinned():
            session.goal, session.audit = event.goal, None
        case e.GoalAudited():
            session.audit = session.attempts[event.attempt].audit = event
        case e.AccessDenied() if event.attempt is not None:
            session.attempts[event.attempt].task.denials.append(event)
            return session.attempts[event.attempt].task
        case e.HookFinished():
            session.hooks[event.run] = event
        case e.Noticed():
            session.notices.append(event.text)
        case e.SandboxProved() | e.SandboxWaived() | e.NodeJoined():
            pass
        case e.AccessDenied() | e.ConnectionMade() | e.HookStarted() | e.ServerStarted() | e.ShellOpened():
            pass
        case e.SessionStarted():
            raise IllegalTransition("a session starts once")
        case _:
            assert_never(event)
    return None


def _release(attempts: Iterable[Attempt]) -> None:
    """Let stalled attempts try again."""
    for attempt in attempts:
        attempt.stalled = False


def _count(session: Session, event: e.Event, time: float) -> None:
    """What the budgets are measured by."""
    if session.running and not isinstance(event, e.SessionResumed):
        session.worked += max(time - session.updated, 0)
    session.updated = time
    if isinstance(event, e.AttemptStarted | e.ObserverAsked):
        session.running += 1
    elif isinstance(event, e.AttemptMoved):
        session.running += (event.state is State.RUNNING) - (session.attempts[event.attempt].state is State.RUNNING)
    elif isinstance(event, e.TokensUsed):
        session.usage += event.usage
        session.spend += event.usage.cost_usd or event.assumed_usd
        session.calls += not event.broken


def _ask_observer(session: Session, event: e.ObserverAsked, time: float) -> Task:
    """The scout has one lane, and so one conversation. The others come fresh to each question."""
    if event.observer not in session.observers:
        spec = TaskSpec(id=f"@{event.observer}", prompt=event.observer, read_only=True)
        session.observers[event.observer] = Task(e.TaskAdded(spec), e.ROOT, None, observer=event.observer)
    task = session.observers[event.observer]
    previous = task.latest.get(1) if event.observer == "scout" else None
    attempt = Attempt(
        event.attempt, task, 1, e.ROOT, previous, event.commit, event.commit, event.text, time, asked=event
    )
    session.attempts[event.attempt] = task.latest[1] = attempt
    task.attempts.append(attempt)
    session.attempts[event.asker].consulted.append(attempt)
    return task


def _add_task(session: Session, event: e.TaskAdded) -> Task:
    if event.spec.id in session.tasks:
        raise IllegalTransition(f"task {event.spec.id} was added twice")
    parent = None if event.line == e.ROOT else session.attempts[event.line].task
    task = session.tasks[event.spec.id] = Task(event, event.line, parent, planning=PLAN_SKILL in event.skills)
    if event.lead:
        session.lead, task.interactive = task, session.interactive
    if parent:
        parent.children.append(task)
    return task


def _apply_to_task(session: Session, task: Task, event: _OfTask, time: float) -> None:
    match event:
        case e.CancelRequested():
            task.cancel, task.called_back = event, False
        case e.MessageSent():
            task.messages.append(event)
            if event.sender == "user":
                _release(task.attempts)
            if event.sender != "ramet":
                for attempt in task.attempts:
                    attempt.waits_for = ()
            task.planning |= PLAN_SKILL in event.skills
            task.halted = task.halted if event.sender == "ramet" else event.halt
            if task.interactive and event.sender == "user":
                task.called_back |= bool(task.cancel) or task.settled or task.state is State.MERGING
        case e.CompactionRequested():
            task.compactions += 1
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
            attempt.planning, task.called_back = task.planning, False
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
            attempt.stalled = False
            attempt.waits_for = event.waits_for
            if event.result is not None:
                attempt.result = event.result
        case e.AttemptStalled():
            attempt.stalled = True
        case e.WorkSaved():
            attempt.commit, attempt.kept = event.commit, None
            attempt.extras.update({commit: name for name, commit in event.extras.items()})
        case e.WorktreeKept():
            attempt.kept = event
        case e.AttemptPlaced():
            attempt.node = event.node
        case e.WorkFlagged():
            attempt.flagged = event.paths
        case e.TokensUsed():
            attempt.usage += event.usage
            attempt.spend += event.usage.cost_usd or event.assumed_usd
            attempt.replies += not event.broken
