"""Folding events into the state of a session.

The fold reads no clock and no file, so a live session and a stored one fold alike. It asks `rules.py` about each event
before it changes anything, so an event is either applied whole or not at all. The `fold_` modules hold the steps
for each group of events.
"""

from collections.abc import Iterable
from typing import assert_never

from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold_attempts import AttemptEvent, apply_to_attempt
from ramet.supervisor.log.fold_lines import drop, move_line, requeue
from ramet.supervisor.log.fold_resuming import forget_refused_check, resume, revise
from ramet.supervisor.log.fold_tasks import (
    TaskEvent,
    add_task,
    apply_to_task,
    ask_approval,
    ask_observer,
    ask_question,
    begin_survey,
    clear_stalls,
    decide_approval,
    forgive_checks,
    withdraw_question,
)
from ramet.supervisor.log.fold_turns import follow_turns, take_back
from ramet.supervisor.log.model import Check, Choice, Session
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.rules import validate, validate_first
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task


def fold(entries: Iterable[Entry[e.Event]]) -> Session | None:
    """Return the state that these entries lead to, or None if there are none."""
    session = None
    for entry in entries:
        if session is None:
            session = begin(entry)
        else:
            apply(session, entry)
    return session


def begin(entry: Entry[e.Event]) -> Session:
    """Return the state after the first entry of a log."""
    start = validate_first(entry.event)
    session = Session(
        start=start,
        started=entry.time,
        updated=entry.time,
        settings=start.settings,
        repository=start.repository,
        checkout=start.checkout,
        skills={skill.name: skill for skill in start.skills},
        roles={role.name: role for role in start.roles},
        goal=start.goal,
        interactive=start.interactive,
        source=start.source,
    )
    for added in start.tasks:
        task = add_task(session, added)
        task.from_file = not added.lead
        follow_turns(session, task, added, entry.time)
    return session


def apply(session: Session, entry: Entry[e.Event]) -> Task | None:
    """Advance `session` by one event, and return the task that it concerns. An illegal event changes nothing."""
    event = entry.event
    validate(session, event)
    _update_totals(session, event, entry.time)
    if isinstance(event, TaskEvent):
        task = session.tasks[event.task]
        apply_to_task(session, task, event, entry.time)
        follow_turns(session, task, event, entry.time)
        return task
    if isinstance(event, AttemptEvent):
        attempt = session.attempts[event.attempt]
        apply_to_attempt(attempt, event, entry.time)
        return attempt.task
    match event:
        case e.TaskAdded():
            task = add_task(session, event)
            follow_turns(session, task, event, entry.time)
            return task
        case e.CheckStarted():
            session.checks[event.check] = Check(event, entry.time)
        case e.CheckFinished():
            _finish_check(session, event, entry.time)
        case e.CheckCancelled():
            session.checks[event.check].cancelled = True
        case e.InstallStarted() | e.InstallFinished():
            pass
        case e.FlakyTestsFound():
            session.flaky += [name for name in event.tests if name not in session.flaky]
        case e.TipFailed():
            forgive_checks(session)
        case e.LineMoved():
            move_line(session, event)
        case e.WorkRequeued():
            requeue(session, event, entry.time)
        case e.SubsetAsked() | e.DropAsked() | e.TakeBackAsked():
            session.choices[event.choice] = Choice(event)
        case e.ChoicePassed() | e.ChoiceRefused():
            session.choices[event.choice].answer = event
        case e.WorkDropped():
            drop(session, event, entry.time)
        case e.TurnsTakenBack():
            take_back(session, event, entry.time)
        case e.BranchMoved():
            session.branch_commit = event.new
        case e.SessionStopped():
            session.stop = event
        case e.SessionResumed():
            resume(session, event)
            if event.revision:
                revise(session, event.revision, entry.time)
        case e.SessionMoved():
            session.repository = event.repository
            session.checkout = event.checkout
        case e.PushStarted():
            session.attempts[event.attempt].task.pushed = event.branch
            session.attempts[event.attempt].push = event
        case e.PullRequestFound():
            session.tasks[event.task].pull_request = event
            if event.attempt:
                session.attempts[event.attempt].landed = True
            return session.tasks[event.task]
        case e.PullRequestsSurveyed():
            begin_survey(session, event)
        case e.TendingPlanned():
            session.tasks[event.task].tending = event
            return session.tasks[event.task]
        case e.DeliveryMade():
            session.deliveries.append(event)
        case e.SettingsChanged():
            forget_refused_check(session, event)
            session.settings = event.settings
            session.changes += 1
            clear_stalls(session.attempts.values())
        case e.ApprovalAsked():
            return ask_approval(session, event)
        case e.ApprovalDecided():
            return decide_approval(session.approvals[event.approval], event)
        case e.QuestionAsked():
            return ask_question(session, event)
        case e.QuestionWithdrawn():
            return withdraw_question(session.questions[event.question], event)
        case e.ObserverAsked():
            return ask_observer(session, event, entry.time)
        case e.RoleLoaded():
            session.roles[event.role.name] = event.role
        case e.SkillLoaded():
            session.skills[event.skill.name] = event.skill
        case e.GoalPinned():
            session.goal = event.goal
            session.audit = None
        case e.GoalAudited():
            session.audit = event
            session.attempts[event.attempt].audit = event
        case e.AccessDenied() if event.attempt is not None:
            task = session.attempts[event.attempt].task
            task.denials.append(event)
            return task
        case e.HookFinished():
            session.hooks[event.run] = event
        case e.Noticed():
            session.notices.append(event.text)
        case e.SessionStarted() | e.SandboxProved() | e.SandboxWaived() | e.NodeJoined():
            pass
        case e.AccessDenied() | e.ConnectionMade() | e.HookStarted() | e.ServerStarted() | e.ShellOpened():
            pass
        case _:
            assert_never(event)
    return None


def _update_totals(session: Session, event: e.Event, time: float) -> None:
    """Update what the budgets are measured by. It needs the state from before the event."""
    if isinstance(event, e.DeliveryMade):
        return  # it may be logged long after the last supervisor has stopped
    # No supervisor ran in the time before a resume.
    if session.running and not isinstance(event, e.SessionResumed):
        session.worked += max(time - session.updated, 0)
    session.updated = time
    match event:
        case e.AttemptStarted() | e.ObserverAsked():
            session.running += 1
        case e.AttemptMoved():
            if session.attempts[event.attempt].state is State.RUNNING:
                session.running -= 1
            if event.state is State.RUNNING:
                session.running += 1
        case e.TokensUsed():
            session.usage += event.usage
            session.spend += event.usage.cost_usd or event.assumed_usd
            if not event.broken:
                session.calls += 1


def _finish_check(session: Session, event: e.CheckFinished, time: float) -> None:
    check = session.checks[event.check]
    check.finished = event
    check.seconds = max(time - check.start_time, 0)
    check.started_by_then = len(session.checks)
