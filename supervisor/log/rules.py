"""Every rule that says whether an event may come next in a log.

Theory of operation
-------------------

A session's state is a fold over its log, and a log only grows. An event that the fold cannot take would therefore
spoil the session for good, so it must never be written. The functions here look at a state and an event, change
nothing, and raise `IllegalTransition` if the event may not follow. The journal asks them before it writes. The fold
asks them before it changes anything, so the writer and every reader agree, and the fold itself never fails half-way.

There are three kinds of rule:

1. An event refers only to a task, an attempt, a line, a check, an approval or a question that an earlier event
   introduced.
2. Each of those is introduced once, and so is the session, by the first event. Only a revision of the task file may put
   a new task in the place of one that has not landed.
3. Only an attempt has a state of its own. It begins as `running`, or as `merging` if it requeues saved work, and moves
   as `TRANSITIONS` allows:

       running --> merging --> merged, unchanged, conflict, rejected, failed, ...
        ^  |        ^  |
        |  v        |  v
       waiting,    review
       idle, paused

   A final state is never left. A repair or a retry is a new attempt in the same lane, which may start once the last
   one is marked with `again`. A task's state is worked out from its lanes (see `task.py`) until `TaskEnded` fixes it.
   After that, the task can only be reopened, or be discarded if it did not land. There are three exceptions.
   `WorkLost` fails an attempt and its task whatever they had reached, since the work that it stood for is gone.
   `WorkDropped` discards tasks that did land, in the same record that takes their work out of the result.
   `TurnsTakenBack` gives the lead and its children the endings that fit the work which still stands.

The rules also judge stored logs. A new rule must therefore accept every log that an earlier release could write.
"""

from collections.abc import Container

from ramet.supervisor.log import events as e
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, LANDED, NOT_LANDED, State
from ramet.supervisor.log.task import Attempt, Task

TRANSITIONS: dict[State, frozenset[State]] = {
    State.RUNNING: frozenset({State.WAITING, State.IDLE, State.MERGING, State.PAUSED, State.FAILED, State.CANCELLED}),
    State.WAITING: frozenset({State.RUNNING, State.PAUSED, State.FAILED, State.CANCELLED}),
    State.IDLE: frozenset({State.RUNNING, State.PAUSED, State.FAILED, State.CANCELLED}),
    State.PAUSED: frozenset({State.RUNNING, State.FAILED, State.CANCELLED}),
    State.MERGING: LANDED | NOT_LANDED | {State.REVIEW, State.DISCARDED, State.SKIPPED, State.CANCELLED},
    State.REVIEW: frozenset({State.MERGING, State.REJECTED, State.DISCARDED, State.CANCELLED}),
}

# These events need no more than that the task, or the attempt, exists.
_NAMES_A_TASK = e.CancelRequested | e.MessageSent | e.OverlapFound | e.CompactionRequested
_NAMES_AN_ATTEMPT = (
    e.AttemptStalled
    | e.AgentGaveUp
    | e.ChangeDescribed
    | e.VerdictGiven
    | e.AttemptPlaced
    | e.WorkSaved
    | e.WorkLost
    | e.IgnoredFilesWritten
    | e.ArtifactsKept
    | e.WorktreeKept
    | e.WorkFlagged
    | e.WorkChecked
    | e.RoundJudged
    | e.TokensUsed
    | e.AccessDenied
    | e.ShellOpened
    | e.PushStarted
    | e.GoalAudited
)


class IllegalTransition(Exception):
    """An event may not come next. That is the supervisor's own mistake, or a sign of a log that was tampered with."""


def validate_first(event: e.Event) -> e.SessionStarted:
    """Return `event` if a log may begin with it."""
    if not isinstance(event, e.SessionStarted):
        raise IllegalTransition(f"a log cannot begin with {type(event).__name__}")
    ids: set[str] = set()
    for added in event.tasks:
        _require_new("task", added.spec.id, ids)
        _require_line(added.line, attempts=())
        _require_known("role", added.spec.role, [role.name for role in event.roles])
        ids.add(added.spec.id)
    return event


def validate(session: Session, event: e.Event) -> None:
    """Raise `IllegalTransition` unless `event` may come next in `session`."""
    if isinstance(event, _NAMES_A_TASK):
        _require_known("task", event.task, session.tasks)
    elif isinstance(event, _NAMES_AN_ATTEMPT):
        _require_known("attempt", event.attempt, session.attempts)

    match event:
        case e.SessionStarted():
            raise IllegalTransition("a session starts once")
        case e.TaskAdded():
            _require_new("task", event.spec.id, session.tasks)
            _require_line(event.line, session.attempts)
            _require_known("role", event.spec.role, session.roles)
            _require_may_inherit(session, event)
        case e.SessionResumed() if event.revision:
            _require_may_revise(session, event.revision)
        case e.TaskEnded():
            _require_known("task", event.task, session.tasks)
            _require_may_end(session.tasks[event.task], event.state)
        case e.TaskReopened():
            _require_known("task", event.task, session.tasks)
            _require_line(event.line, session.attempts)
            for lane in event.lanes:
                _require_lane(session.tasks[event.task], lane)
        case e.AttemptStarted():
            _require_known("task", event.task, session.tasks)
            _require_new("attempt", event.attempt, session.attempts)
            _require_due(session.tasks[event.task], event)
            for number in event.builds_on:
                _require_known("attempt", number, session.attempts)
        case e.AttemptMoved():
            _require_known("attempt", event.attempt, session.attempts)
            _require_may_move(session.attempts[event.attempt], event.state)
        case e.ObserverAsked():
            _require_new("attempt", event.attempt, session.attempts)
            _require_known("attempt", event.asker, session.attempts)
        case e.CheckStarted():
            _require_new("check", event.check, session.checks)
            _require_known("attempt", event.attempt, session.attempts)
        case e.RoundJudged():
            _require_known("check", event.check, session.checks)
            _require_awaits_verdict(session.attempts[event.attempt])
        case e.TipFailed():
            _require_known("check", event.check, session.checks)
        case e.CheckFinished() | e.CheckCancelled():
            _require_known("check", event.check, session.checks)
            if session.checks[event.check].finished:
                raise IllegalTransition(f"check {event.check} has finished already")
        case e.LineMoved():
            _require_line(event.line, session.attempts)
            for number in event.attempts:
                _require_known("attempt", number, session.attempts)
        case e.WorkRequeued():
            _require_may_requeue(session, event)
        case e.SubsetAsked():
            _require_new("choice", event.choice, session.choices)
            for change in event.subset.changes:
                _require_known("attempt", change.attempt, session.attempts)
        case e.DropAsked():
            _require_new("choice", event.choice, session.choices)
        case e.ChoicePassed() | e.ChoiceRefused():
            _require_open(session, event.choice)
        case e.WorkDropped():
            _require_open(session, event.choice)
            _require_known("line", e.ROOT, session.lines)
            for name in (*event.tasks, *(message.task for message in event.messages)):
                _require_known("task", name, session.tasks)
        case e.TakeBackAsked():
            _require_new("choice", event.choice, session.choices)
            _require_turns(session, event.first, event.last)
        case e.TurnsTakenBack():
            _require_may_take_back(session, event)
        case e.ApprovalAsked():
            _require_new("approval", event.approval, session.approvals)
            _require_known("attempt", event.attempt, session.attempts)
        case e.ApprovalDecided():
            # A second decision is legal: a rule that forbids the call overrides an answer from before a resume.
            _require_known("approval", event.approval, session.approvals)
        case e.QuestionAsked():
            _require_new("question", event.question, session.questions)
            _require_known("attempt", event.attempt, session.attempts)
        case e.QuestionWithdrawn():
            _require_unanswered(session, event.question)
        case e.MessageSent():
            for number in event.answers:
                _require_unanswered(session, number)
                if session.questions[number].attempt.task.id != event.task:
                    raise IllegalTransition(f"question {number} is not of task {event.task}")
        case e.TendingPlanned():
            _require_known("task", event.task, session.tasks)
        case e.PullRequestFound():
            _require_known("task", event.task, session.tasks)
            _require_known("attempt", event.attempt, session.attempts)


def validate_step(conversation: t.Conversation, step: t.Step) -> None:
    """Raise `IllegalTransition` unless `step` may come next in a transcript.

    Another vendor's agent reports its steps in any order, so there are only the rules that requests and jobs need.
    """
    if isinstance(step, t.ModelCalled) and conversation.start is None:
        raise IllegalTransition("the model is called before an agent has started")
    if isinstance(step, t.JobStarted) and step.job <= conversation.last_job:
        raise IllegalTransition(f"the number of job {step.job} has been used")


def _require_known(kind: str, key: str | int | None, known: Container[object]) -> None:
    """Refuse a reference to something that does not exist. None is an optional reference that was left out."""
    if key is not None and key not in known:
        raise IllegalTransition(f"there is no {kind} {key}")


def _require_new(kind: str, key: str | int, known: Container[object]) -> None:
    if key in known:
        raise IllegalTransition(f"{kind} {key} exists already")


def _require_line(line: int, attempts: Container[int]) -> None:
    """Refuse an unknown line. Each line but the root has the number of the attempt whose children merge into it."""
    if line != e.ROOT:
        _require_known("line", line, attempts)


def _require_may_inherit(session: Session, event: e.TaskAdded) -> None:
    if not event.inherits:
        return
    _require_known("attempt", event.inherits.attempt, session.attempts)
    if session.attempts[event.inherits.attempt].own_line != event.line:
        raise IllegalTransition(f"task {event.spec.id} inherits from an attempt that is not its parent")


def _require_lane(task: Task, lane: int) -> None:
    if lane not in task.lanes:
        raise IllegalTransition(f"task {task.id} has no lane {lane}")


def _require_due(task: Task, event: e.AttemptStarted) -> None:
    _require_lane(task, event.lane)
    previous = task.latest.get(event.lane)
    if previous and not previous.again:
        raise IllegalTransition(f"attempt {event.attempt} of {task.id} is not due")


def _require_awaits_verdict(attempt: Attempt) -> None:
    if not attempt.task.awaits_verdict or attempt.task.finished_round is not attempt:
        raise IllegalTransition(f"attempt {attempt.number} has not ended a round that awaits its verdict")


def _require_open(session: Session, choice: int) -> None:
    _require_known("choice", choice, session.choices)
    if not session.choices[choice].open:
        raise IllegalTransition(f"choice {choice} has its answer already, or has lapsed")


def _require_turns(session: Session, first: int, last: int) -> None:
    if not 1 <= first <= last <= len(session.turns):
        raise IllegalTransition(f"the lead has no turns {first} to {last}")


def _require_may_take_back(session: Session, event: e.TurnsTakenBack) -> None:
    _require_open(session, event.choice)
    _require_turns(session, event.first, event.last)
    assert session.lead
    later_turns = session.turns[event.last :]
    if any(turn.outset for turn in later_turns) or not (later_turns or session.lead.ending):
        raise IllegalTransition("turns cannot be taken back while the lead is at work")
    if any(turn.outset for turn in session.turns) and 1 not in session.lead.latest:
        raise IllegalTransition("the turns of a race cannot be taken back")
    for move in filter(None, (event.result, event.children)):
        _require_known("line", move.line, session.lines)
        if move.attempts:
            raise IllegalTransition("no work lands when turns are taken back")
    for number in event.carried:
        _require_known("attempt", number, session.attempts)
    for message in event.messages:
        _require_known("task", message.task, session.tasks)


def _require_unanswered(session: Session, number: int) -> None:
    _require_known("question", number, session.questions)
    if not session.questions[number].open:
        raise IllegalTransition(f"question {number} is no longer open")


def _require_may_revise(session: Session, revision: e.Revision) -> None:
    names = [*revision.removed, *(added.spec.id for added in revision.tasks)]
    if len(set(names)) < len(names):
        raise IllegalTransition("a revision names a task twice")
    for name in (*revision.removed, *(spec.id for spec in revision.amended)):
        _require_known("task", name, session.tasks)
    roles = {*session.roles, *(role.name for role in revision.roles)}
    for added in revision.tasks:
        _require_line(added.line, attempts=())
        _require_known("role", added.spec.role, roles)
    for task in (session.tasks[name] for name in names if name in session.tasks):
        if not task.from_file or task.state in LANDED:
            raise IllegalTransition(f"task {task.id} has landed or is not the file's, so it cannot be revised")


def _require_may_requeue(session: Session, event: e.WorkRequeued) -> None:
    if event.tip:
        _require_known("line", e.ROOT, session.lines)
    attempts = set(session.attempts)
    for requeued in event.attempts:
        _require_known("attempt", requeued.original, session.attempts)
        _require_new("attempt", requeued.attempt, attempts)
        _require_line(requeued.line, session.attempts)
        original = session.attempts[requeued.original]
        if original.task.latest[original.lane].state not in FINAL:
            raise IllegalTransition(f"attempt {original.number} cannot be requeued while its lane goes on")
        for number in requeued.builds_on:
            _require_known("attempt", number, attempts)
        attempts.add(requeued.attempt)
    for number in event.taken_back:
        _require_known("attempt", number, session.attempts)
    for dependant in event.dependants:
        for number in (dependant.attempt, *dependant.builds_on):
            _require_known("attempt", number, attempts)


def _require_may_move(attempt: Attempt, state: State) -> None:
    if state not in TRANSITIONS.get(attempt.state, ()):
        raise IllegalTransition(f"attempt {attempt.number} cannot go from {attempt.state} to {state}")


def _require_may_end(task: Task, state: State) -> None:
    given_up = state is State.DISCARDED and task.state not in LANDED
    if state not in FINAL or (task.ending and not given_up):
        raise IllegalTransition(f"task {task.id} cannot go from {task.state} to {state}")
