"""Folding events into the state of a session.

The fold reads no clock and no file, so a live session and a stored one fold alike. It asks `rules.py` about each event
before it changes anything, so an event is either applied whole or not at all.
"""

from collections.abc import Iterable
from typing import assert_never

from msgspec.structs import replace

from ramet.supervisor.errors import Cause
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Check, Choice, Drop, Line, Session
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.revising import set_aside
from ramet.supervisor.log.rules import validate, validate_first
from ramet.supervisor.log.states import FINAL, LANDED, Again, State
from ramet.supervisor.log.task import DROPPED, LOST_WORK, Approval, Attempt, Task
from ramet.supervisor.settings.schema import TaskSpec

PLAN_SKILL = "plan"

_TaskEvent = (
    e.CancelRequested
    | e.MessageSent
    | e.OverlapFound
    | e.TaskEnded
    | e.TaskReopened
    | e.AttemptStarted
    | e.CompactionRequested
)
_AttemptEvent = (
    e.AttemptMoved
    | e.AttemptStalled
    | e.AgentGaveUp
    | e.ChangeDescribed
    | e.VerdictGiven
    | e.WorkSaved
    | e.WorkLost
    | e.IgnoredFilesWritten
    | e.WorktreeKept
    | e.TokensUsed
    | e.WorkFlagged
    | e.WorkChecked
    | e.AttemptPlaced
)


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
        goal=start.goal,
        interactive=start.interactive,
        source=start.source,
    )
    for added in start.tasks:
        _add_task(session, added).from_file = not added.lead
    return session


def apply(session: Session, entry: Entry[e.Event]) -> Task | None:
    """Advance `session` by one event, and return the task that it concerns. An illegal event changes nothing."""
    event = entry.event
    validate(session, event)
    _update_totals(session, event, entry.time)
    if isinstance(event, _TaskEvent):
        task = session.tasks[event.task]
        _apply_to_task(session, task, event, entry.time)
        return task
    if isinstance(event, _AttemptEvent):
        attempt = session.attempts[event.attempt]
        _apply_to_attempt(attempt, event, entry.time)
        return attempt.task
    match event:
        case e.TaskAdded():
            return _add_task(session, event)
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
            _forgive_checks(session)
        case e.LineMoved():
            _move_line(session, event)
        case e.WorkRequeued():
            _requeue(session, event, entry.time)
        case e.SubsetAsked() | e.DropAsked():
            session.choices[event.choice] = Choice(event)
        case e.ChoicePassed() | e.ChoiceRefused():
            session.choices[event.choice].answer = event
        case e.WorkDropped():
            _drop(session, event, entry.time)
        case e.BranchMoved():
            session.branch_commit = event.new
        case e.SessionStopped():
            session.stop = event
        case e.SessionResumed():
            _resume(session, event)
            if event.revision:
                _revise(session, event.revision, entry.time)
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
        case e.DeliveryMade():
            session.deliveries.append(event)
        case e.SettingsChanged():
            _forget_refused_check(session, event)
            session.settings = event.settings
            session.changes += 1
            _clear_stalls(session.attempts.values())
        case e.ApprovalAsked():
            return _ask_approval(session, event)
        case e.ApprovalDecided():
            return _decide_approval(session.approvals[event.approval], event)
        case e.ObserverAsked():
            return _ask_observer(session, event, entry.time)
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


def _move_line(session: Session, event: e.LineMoved) -> None:
    line = session.lines.setdefault(event.line, Line(event.new, event.green))
    line.tip = event.new
    line.green = event.green
    line.known_failures = event.known_failures
    line.moves.append(event)
    for number in event.attempts:
        session.attempts[number].landed = True


def _drop(session: Session, event: e.WorkDropped, time: float) -> None:
    session.choices[event.choice].dropped = event
    _move_line(session, e.LineMoved(e.ROOT, event.old, event.new, event.green, known_failures=event.known_failures))
    tasks = [session.tasks[name] for name in event.tasks]
    attempts = [attempt for task in tasks for attempt in task.attempts if attempt.counts_as_landed]
    session.drops.append(Drop(event, attempts))
    for attempt in attempts:
        attempt.dropped = True
    for task in tasks:
        task.ending = e.TaskEnded(task.id, State.DISCARDED, DROPPED)
        task.ended = task.ended or time
    for message in event.messages:
        _deliver_message(session.tasks[message.task], message)


def _resume(session: Session, event: e.SessionResumed) -> None:
    recheck = event.recheck or (event.revision is not None and event.settings.check != session.settings.check)
    if recheck and not session.recheck_due and _check_could_judge(session):
        session.before_recheck = session.settings
    turns_installs_on = session.settings.install == "none" and event.settings.install != "none"
    if turns_installs_on:
        session.outdated = len(session.checks)
    if recheck or turns_installs_on or event.settings.known_failures != session.settings.known_failures:
        _forget_verdicts(session, event, recheck=recheck)
    session.settings = event.settings
    session.retrying = event.retry
    session.rechecking = event.recheck
    session.interactive = event.interactive
    session.stop = None
    if event.retry:
        _forgive_checks(session)
    for check in session.checks.values():
        check.cancelled = not check.finished
    for choice in session.choices.values():
        choice.lapsed = choice.answer is None
    _clear_stalls(session.attempts.values())
    for task in session.tasks.values():
        task.interactive = task.lead and event.interactive
        task.halted = task.halted and event.interactive


def _revise(session: Session, revision: e.Revision, time: float) -> None:
    session.source = revision.source
    session.skills |= {skill.name: skill for skill in revision.skills}
    set_aside(session, revision, time)
    for added in revision.tasks:
        _add_task(session, added).from_file = True
    if revision.tasks:
        _forgive_checks(session)


def _forget_refused_check(session: Session, event: e.SettingsChanged) -> None:
    """Let the file's new check still count as a change, if the session goes back to the old one."""
    if session.source and not session.rechecking and event.settings.check != session.settings.check:
        settings = {name: digest for name, digest in session.source.settings.items() if name != "check"}
        session.source = replace(session.source, settings=settings)


def _check_could_judge(session: Session) -> bool:
    """Return whether the session's check has given verdicts that are worth keeping."""
    if session.settings.pr_each:
        return any(task.state in (State.MERGED, State.REJECTED) for task in session.tasks.values())
    root = session.lines.get(e.ROOT)
    return root is not None and bool(root.green or root.known_failures)


def _forget_verdicts(session: Session, event: e.SessionResumed, *, recheck: bool) -> None:
    """Have every line judged afresh, since what counts as a pass has changed."""
    root = session.lines.get(e.ROOT)
    # Work that was merged onto a line that failed anyway has never been told from bad work.
    holds_unjudged_work = session.merged_anything and root and root.green is False and not root.known_failures
    # No line holds the work that known failures have kept from its pull request.
    releases_work = session.settings.pr_each and event.settings.known_failures == "allow"
    if recheck or holds_unjudged_work or releases_work:
        session.recheck_due = True
    for line in session.lines.values():
        line.green = None
        line.known_failures = ()
    _forgive_checks(session)


def _requeue(session: Session, event: e.WorkRequeued, time: float) -> None:
    session.recheck_due = False
    session.before_recheck = None
    if event.tip:
        _move_line(session, e.LineMoved(e.ROOT, session.lines[e.ROOT].tip, event.tip, green=None))
    for number in event.taken_back:
        session.attempts[number].landed = False
    for requeued in event.attempts:
        _start_requeued_attempt(session, requeued, time)
    for dependant in event.dependants:
        beneath = tuple(session.attempts[number] for number in dependant.builds_on)
        session.attempts[dependant.attempt].builds_on = beneath


def _start_requeued_attempt(session: Session, requeued: e.Requeued, time: float) -> None:
    """Begin an attempt that has its work already, and all that was decided about that work."""
    original = session.attempts[requeued.original]
    task = original.task
    if task.ending:
        _reopen_task(task, e.TaskReopened(task.id, requeued.line, lanes=()))
        task.reopened_lanes = (original.lane,)
    elif original.lane not in task.open_lanes:
        task.reopened_lanes = (*task.reopened_lanes, original.lane)
    task.line = requeued.line
    previous = task.latest[original.lane]
    previous.again = Again.RECHECK
    attempt = Attempt(
        number=requeued.attempt,
        task=task,
        lane=original.lane,
        line=requeued.line,
        previous=previous,
        original=original,
        builds_on=tuple(session.attempts[number] for number in requeued.builds_on),
        base=original.base,
        start=original.tip,
        commit=original.tip,
        brief=None,
        started=time,
        stopped=time,
        state=State.MERGING,
        result=original.result,
        approved=original.approved,
        audit=original.audit,
    )
    _add_attempt(session, attempt)
    if session.audit and session.audit.attempt == original.number:
        session.audit = replace(session.audit, attempt=attempt.number)


def _forgive_checks(session: Session) -> None:
    """Let the checks that have failed so far be run again."""
    session.forgiven = len(session.checks)


def _clear_stalls(attempts: Iterable[Attempt]) -> None:
    """Let stalled attempts try again."""
    for attempt in attempts:
        attempt.stalled = None


def _ask_approval(session: Session, event: e.ApprovalAsked) -> Task:
    attempt = session.attempts[event.attempt]
    approval = Approval(event, attempt)
    session.approvals[event.approval] = approval
    attempt.task.approvals.append(approval)
    return attempt.task


def _decide_approval(approval: Approval, event: e.ApprovalDecided) -> Task:
    approval.decided = event
    task = approval.attempt.task
    # A plan that is denied with a reason is revised, so the task goes on planning.
    if approval.asked.plan and (event.allowed or not event.reason):
        task.planning = False
    return task


def _ask_observer(session: Session, event: e.ObserverAsked, time: float) -> Task:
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
    _add_attempt(session, attempt)
    session.attempts[event.asker].consulted.append(attempt)
    return task


def _add_task(session: Session, event: e.TaskAdded) -> Task:
    parent = None if event.line == e.ROOT else session.attempts[event.line].task
    task = Task(event, line=event.line, parent=parent, planning=PLAN_SKILL in event.skills)
    session.tasks[task.id] = task
    if parent:
        parent.children.append(task)
    if event.lead:
        session.lead = task
        task.interactive = session.interactive
    if event.sync:
        _forgive_checks(session)
    return task


def _add_attempt(session: Session, attempt: Attempt) -> None:
    session.attempts[attempt.number] = attempt
    attempt.task.latest[attempt.lane] = attempt
    attempt.task.attempts.append(attempt)


def _apply_to_task(session: Session, task: Task, event: _TaskEvent, time: float) -> None:
    match event:
        case e.CancelRequested():
            task.cancel = event
            task.has_late_message = False
        case e.MessageSent():
            _deliver_message(task, event)
        case e.CompactionRequested():
            task.compactions += 1
        case e.OverlapFound():
            task.overlaps.append(event)
        case e.TaskEnded():
            task.ending = event
            task.ended = task.ended or time
        case e.TaskReopened():
            _forgive_checks(session)
            _reopen_task(task, event)
        case e.AttemptStarted():
            _start_attempt(session, task, event, time)


def _deliver_message(task: Task, event: e.MessageSent) -> None:
    task.messages.append(event)
    if PLAN_SKILL in event.skills:
        task.planning = True
    if event.sender != "ramet":
        task.halted = event.halt
        for attempt in task.attempts:
            attempt.waits_for = ()
    if event.sender == "user":
        _clear_stalls(task.attempts)
        if task.interactive and (task.cancel or task.settled or task.state is State.MERGING):
            task.has_late_message = True


def _reopen_task(task: Task, event: e.TaskReopened) -> None:
    task.line = event.line
    task.ending = None
    task.ended = None
    task.cancel = None
    task.removed = False
    task.reopenings += 1
    task.reopened_lanes = event.lanes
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
    _add_attempt(session, attempt)
    for below in attempt.builds_on:
        below.built_upon_by.append(attempt)
    task.has_late_message = False


def _apply_to_attempt(attempt: Attempt, event: _AttemptEvent, time: float) -> None:
    match event:
        case e.AttemptMoved():
            _move_attempt(attempt, event, time)
        case e.AttemptStalled():
            attempt.stalled = event
        case e.AgentGaveUp():
            attempt.gave_up = event
        case e.ChangeDescribed():
            attempt.described = event
        case e.VerdictGiven():
            attempt.verdict = event
        case e.WorkSaved():
            _save_work(attempt, event)
        case e.IgnoredFilesWritten():
            attempt.ignored = event.paths
        case e.WorkLost():
            _lose_work(attempt, event, time)
        case e.WorktreeKept():
            attempt.kept = event
        case e.AttemptPlaced():
            attempt.node = event.node
        case e.WorkFlagged():
            attempt.flagged = event.paths
        case e.WorkChecked():
            attempt.checked = event
        case e.TokensUsed():
            attempt.usage += event.usage
            attempt.spend += event.usage.cost_usd or event.assumed_usd
            if not event.broken:
                attempt.replies += 1


def _save_work(attempt: Attempt, event: e.WorkSaved) -> None:
    attempt.commit = event.commit
    attempt.ignored = ()
    attempt.kept = None
    attempt.extras.update({commit: name for name, commit in event.extras.items()})
    if event.replaced:
        attempt.extras[event.replaced] = "earlier version"
        attempt.replaced.add(event.replaced)
    if event.amends_settled:
        attempt.amends_settled = True
    if event.formatted:
        attempt.formatted = event.commit


def _lose_work(attempt: Attempt, event: e.WorkLost, time: float) -> None:
    for commit in event.commits:
        attempt.extras.pop(commit, None)
    if attempt.tip in event.commits:
        if not event.can_save_again:
            attempt.lost = attempt.tip
        attempt.commit = None
    task = attempt.task
    # A pull request holds its own copy. An attempt that is at work fails by itself, or has failed already.
    is_relied_on = attempt.state in (*LANDED, State.PAUSED, State.MERGING, State.REVIEW) and not task.pull_request
    if not is_relied_on or not (attempt.lost or event.unmerged):
        return
    reason = LOST_WORK if attempt.lost else "git pruned the merge of its work, after the session's refs were deleted"
    failure = e.AttemptMoved(attempt.number, State.FAILED, reason, again=attempt.again, cause=Cause.MACHINE)
    _move_attempt(attempt, failure, time)
    attempt.landed = False
    if task.ending and task.ending.state in LANDED and (event.unmerged or not task.last_landed):
        task.ending = e.TaskEnded(task.id, State.FAILED, reason)


def _move_attempt(attempt: Attempt, event: e.AttemptMoved, time: float) -> None:
    if attempt.state is State.REVIEW and event.state is State.MERGING:
        attempt.approved = True
    if event.state is State.MERGING or event.state in FINAL:
        attempt.stopped = attempt.stopped or time
    attempt.state = event.state
    attempt.reason = event.reason
    attempt.cause = event.cause
    attempt.again = event.again
    attempt.conflicts = event.conflicts
    attempt.failed_tests = event.failed_tests
    attempt.waits_for = event.waits_for
    attempt.lost_transcript = event.lost_transcript
    attempt.stalled = None
    if event.result is not None:
        attempt.result = event.result
