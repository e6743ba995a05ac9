"""What the user, or a parent, decides about tasks.

Each function looks at the state and returns the events that carry the decision out, or raises if it cannot be made.
None of them changes anything, so they serve a live session and a stored one alike.
"""

from collections.abc import Iterable, Sequence

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED, WITH_WORKER, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.deliveries import is_delivery
from ramet.supervisor.scheduling.goals import audit_terms
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.ids import unused
from ramet.supervisor.text import argument, one_line

# The tasks that a decision concerns, each with its events.
Decided = dict[Task, list[e.Event]]

_SYNC_OBJECTIVE = (
    "The user's branch has moved, and is being merged with the result of this session. Make the two work together, "
    "keeping the intent of both. Change nothing else."
)


def approve(session: Session, names: Sequence[str] | None, lane: int | None) -> Decided:
    """Send held work on to be merged. Without `names` this is all of it, apart from races that still need a choice."""
    if names:
        tasks = [session.task(name) for name in names]
    else:
        tasks = [task for task in session.tasks.values() if len(_held(task)) == 1 and not task.planning]
    if tasks:
        return {task: [e.AttemptMoved(_pick(task, lane).number, State.MERGING)] for task in tasks}
    if any(_held(task) for task in session.tasks.values()):
        raise RametError("No work is held for review, apart from races: `ramet merge ID --attempt N`.")
    raise RametError("No work is held for review.")


def _held(task: Task) -> list[Attempt]:
    """Return the attempts that wait for review. In a race none does until no lane is at work any more."""
    if task.state is not State.REVIEW:
        return []
    return [attempt for attempt in task.latest.values() if attempt.state is State.REVIEW]


def _pick(task: Task, lane: int | None) -> Attempt:
    """Return the held attempt that the user means."""
    held = _held(task)
    if not held:
        raise RametError(f'"{task.id}" is {task.state}, not held for review.')
    if task.planning:
        raise RametError(
            f'"{task.id}" holds a plan, not work. `ramet approvals` shows it, and `ramet approve` runs it.'
        )
    chosen = held if lane is None else [attempt for attempt in held if attempt is task.attempt_in(lane)]
    if len(chosen) != 1:
        lanes = ", ".join(str(lane) for lane in sorted(attempt.lane for attempt in held))
        raise BadInput(
            f'"{task.id}" is a race, with attempts {lanes} held. Compare them with `ramet ps` and '
            f"`ramet diff --attempt N {argument(task.id)}`, then pass --attempt N."
        )
    return chosen[0]


def discard(session: Session, names: Sequence[str], reason: str = "") -> Decided:
    """Give up work that is held for review, or that did not land."""
    how = with_reason("discarded by the user", reason)
    decided: Decided = {}
    for task in map(session.task, names):
        if held := _held(task):
            decided[task] = [e.AttemptMoved(attempt.number, State.DISCARDED, how) for attempt in held]
        elif task.ending and task.state not in LANDED:
            decided[task] = [write_off(task, how)]
        else:
            hint = "" if task.settled else " `ramet cancel` stops it."
            if task.state is State.MERGED:
                hint = " `ramet drop` takes landed work out of the result."
            raise RametError(
                f'"{task.id}" is {task.state}: only work that is held or did not land can be discarded.{hint}'
            )
    return decided


def cancel(tasks: Iterable[Task], reason: str, *, by_name: bool) -> Decided:
    """Cancel those of the tasks that it is not too late for, and their descendants."""
    chosen = dict.fromkeys(task for task in tasks if not task.settled)
    decided: Decided = {}
    for task in (member for top in chosen for member in top.subtree()):
        if task.settled:
            continue
        if task.cancel:
            decided[task] = []  # it is on record already, and the caller still waits for its end
        elif task in chosen:
            decided[task] = [e.CancelRequested(task.id, reason, by_name)]
        else:
            decided[task] = [e.CancelRequested(task.id, "its parent was cancelled", by_name)]
    return decided


def cancel_for_user(session: Session, names: Sequence[str] | None, reason: str = "") -> Decided:
    """Cancel the named tasks. Without `names` this cancels all, and their work then stays wanted."""
    how = with_reason("cancelled by the user", reason)
    decided = cancel(map(session.task, names or session.tasks), how, by_name=bool(names))
    for task, events in decided.items():
        if events and task.parent not in decided:
            events += tell_parent(task, f'The user cancelled your child "{task.id}". Its work will not be merged.')
    return decided


def with_reason(what: str, reason: str) -> str:
    """Return the words for a decision, with the reason that was given for it, if any."""
    return f"{what} ({one_line(reason, 300)})" if reason.strip() else what


def tell_parent(task: Task, text: str) -> list[e.Event]:
    """Return a notice for the task's parent, if it has one that can still read it. It hears of the ending anyway."""
    if task.parent is None or task.parent.settled:
        return []
    return [e.MessageSent(task.parent.id, "ramet", text, passive=True)]


def write_off(task: Task, how: str) -> e.TaskEnded:
    """Discard a task that ended without landing, so that the session no longer counts it as missing."""
    # The rest of the reason is a command's output, which the task's earlier record keeps.
    summary = (task.reason or "").partition("\n")[0].rstrip(":")
    return e.TaskEnded(task.id, State.DISCARDED, f"{how} after it ended as {task.state}: {summary}")


def sync(session: Session, repo: Repository, commit: str) -> e.TaskAdded | None:
    """Return the task that merges the user's commit into the result, or None if the root line holds it. This blocks."""
    tip = session.lines[e.ROOT].tip if e.ROOT in session.lines else session.start.base
    if repo.is_ancestor(commit, tip) or is_delivery(session, commit):
        return None
    if repo.git("merge-base", commit, tip, check=False).code:
        raise BadInput(
            f"{commit[:12]} shares no history with session {session.id}. Check out the branch that it began on."
        )
    spec = TaskSpec(id=unused("sync", session.tasks), prompt=_SYNC_OBJECTIVE, review=False)
    return e.TaskAdded(spec, sync=commit, from_branch=commit == repo.resolve(f"refs/heads/{session.start.branch}"))


def superseded_syncs(session: Session) -> list[e.Event]:
    """Write off the syncs that failed, since a new one is about to bring in their commits too."""
    failed = (task for task in session.tasks.values() if task.added.sync and task.ending and not task.ok)
    return [write_off(task, "replaced by a later sync") for task in failed]


def retry(session: Session) -> list[e.TaskReopened]:
    """Give another go to every ended task whose work is still wanted and missing."""
    has_agent = bool(session.settings.model or session.settings.agent)
    reopened: dict[Task, e.TaskReopened] = {}
    for task in session.tasks.values():
        # Work that was lost while no supervisor ran has failed its task, which has not had the chance to end.
        was_lost = task.state is State.FAILED and task.attempt is not None and task.attempt.lost
        if not (task.ending or was_lost) or task.ok:
            continue
        if task.added.sync and not has_agent:
            continue  # nobody could resolve its conflict
        line = open_line(task, reopened)
        if line is None:
            continue
        if finished := task.finished_round:
            reopened[task] = e.TaskReopened(task.id, line, (finished.lane,), judges_again=True)
        else:
            lanes = (task.last_landed.lane,) if task.last_landed else tuple(task.lanes)
            reopened[task] = e.TaskReopened(task.id, line, lanes)
    return list(reopened.values())


def opens_a_turn(task: Task, *, reopen: bool) -> bool:
    """Return whether a message to the task is a follow-up, and not an addition to the work under way."""
    if task.interactive and task.state is State.REVIEW:
        return True
    return task.ending is not None and (reopen or task.interactive)


def require_reachable(task: Task, message: e.MessageSent) -> None:
    """Refuse a message that the task would never read. An interactive lead reads a late one in its next turn."""
    if task.interactive:
        return
    if task.spec.command:
        raise BadInput(f'"{task.id}" runs a command, which cannot read messages. It can be cancelled.')
    if task.cancel or task.settled or task.state in (State.MERGING, State.REVIEW):
        hint = " --reopen gives it a follow-up." if task.ending and message.sender == "user" else ""
        if message.sender == "parent":
            hint = " Call subagent_wait to take in its work. Then do the rest yourself, or spawn a new child for it."
        raise RametError(f'"{task.id}" has finished ({task.state}), so the message was not delivered.{hint}')


def tell_parent_of_message(task: Task, message: e.MessageSent) -> list[e.Event]:
    """Return the notice that a parent gets when the user writes to its child."""
    if message.sender != "user":
        return []
    if message.answers:
        asked = next(question.asked.text for question in task.questions if question.number in message.answers)
        return tell_parent(
            task,
            f'Your child "{task.id}" needs no answer from you any more. It asked: {one_line(asked, 300)}\n'
            f"The user answered: {one_line(message.text, 2000)}",
        )
    return tell_parent(task, f'The user sent your child "{task.id}" this message: {one_line(message.text, 2000)}')


def follow_up(task: Task, message: e.MessageSent) -> list[e.Event]:
    """Reopen a task that has ended, with a message. Work that is held for review goes back to its agent instead."""
    if task.spec.command:
        raise BadInput(f'"{task.id}" runs a command, which cannot read messages. `ramet resume --retry` runs it again.')
    if held := _held(task):
        reason = "the user sent it back"
        moves = [e.AttemptMoved(attempt.number, State.REJECTED, reason, again=Again.REVISE) for attempt in held]
        return [message, *moves]
    line = open_line(task, ())
    if line is None or not task.ending:
        raise RametError(f'"{task.id}" cannot be reopened now: it is ending, or its parent is ending or did not land.')
    lanes = (task.attempt.lane,) if task.attempt else tuple(task.lanes)
    return [message, e.TaskReopened(task.id, line, lanes)]


def next_turn(task: Task | None) -> list[e.Event]:
    """Reopen an interactive lead for a message that came too late for its last turn."""
    if task and task.ending and task.has_late_message:
        return [e.TaskReopened(task.id, e.ROOT, tuple(task.lanes))]
    return []


def pin_goal(session: Session, goal: e.Goal) -> Decided:
    """Give the lead a goal and tell it so. A lead that has ended is reopened for it."""
    lead = session.lead
    if lead is None or session.start.in_place:
        raise BadInput(
            f"A goal needs a lead agent and a git repository, and session {session.id} lacks one. Drop --session."
        )
    if not lead.ending and (lead.settled or lead.state in (State.MERGING, State.REVIEW)):
        raise RametError(f"The lead's work is being merged or is held ({lead.state}). Pin the goal after that.")
    message = e.MessageSent(lead.id, "user", f"Your goal is now: {goal.objective}\n\n{audit_terms(goal)}")
    telling = follow_up(lead, message) if lead.ending else [message]
    return {lead: [e.GoalPinned(goal), *telling]}


def open_line(task: Task, reopened: Iterable[Task]) -> int | None:
    """Return the line where an ended task could merge: its parent's, or the root once the parent's work is there."""
    parent = task.parent
    if task.line == e.ROOT or parent is None:
        return e.ROOT
    if parent in reopened or parent.state in (*WITH_WORKER, State.PAUSED, State.QUEUED):
        return task.line
    landed = parent.state in LANDED and not task.lost_with_parent
    return e.ROOT if landed and open_line(parent, reopened) == e.ROOT else None
