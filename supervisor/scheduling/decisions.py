"""What the user decides about work that has stopped, as events. They serve a live session and a stored one alike."""

from collections.abc import Iterable, Sequence

from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED, WITH_WORKER, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling.goals import audit_terms
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.ids import unused
from ramet.supervisor.text import argument, one_line

SENT_BACK = "the user sent it back"
_SYNC_OBJECTIVE = (
    "The user's branch has moved, and is being merged with the result of this session. Make the two work together, "
    "keeping the intent of both. Change nothing else."
)


def approve(session: Session, names: Sequence[str] | None, lane: int | None) -> dict[Task, list[e.Event]]:
    """`names` is None for all held work, apart from races in which there is still a choice to make."""
    tasks = (
        [*map(session.task, names)]
        if names
        else [task for task in session.tasks.values() if len(_held(task)) == 1 and not task.planning]
    )
    if not tasks:
        races = (
            "" if not any(map(_held, session.tasks.values())) else ", apart from races: `ramet merge ID --attempt N`"
        )
        raise RametError(f"No work is held for review{races}.")
    return {task: [e.AttemptMoved(_pick(task, lane).number, State.MERGING)] for task in tasks}


def _held(task: Task) -> list[Attempt]:
    return [attempt for attempt in task.latest.values() if attempt.state is task.state is State.REVIEW]


def _pick(task: Task, lane: int | None) -> Attempt:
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


def discard(session: Session, names: Sequence[str]) -> dict[Task, list[e.Event]]:
    decided: dict[Task, list[e.Event]] = {}
    for task in map(session.task, names):
        if held := _held(task):
            decided[task] = [
                e.AttemptMoved(attempt.number, State.DISCARDED, "discarded by the user") for attempt in held
            ]
        elif task.ending and task.state not in LANDED:
            decided[task] = [write_off(task, "discarded by the user")]
        else:
            hint = "" if task.settled else " `ramet cancel` stops it."
            raise RametError(
                f'"{task.id}" is {task.state}: only work that is held or did not land can be discarded.{hint}'
            )
    return decided


def cancel(tasks: Iterable[Task], reason: str, *, by_name: bool) -> dict[Task, list[e.Event]]:
    """For those that it is not too late for, and their descendants."""
    chosen = dict.fromkeys(task for task in tasks if not task.settled)
    return {
        task: []
        if task.cancel
        else [e.CancelRequested(task.id, reason if task in chosen else "its parent was cancelled", by_name)]
        for top in chosen
        for task in _subtree(top)
        if not task.settled
    }


def cancel_for_user(session: Session, names: Sequence[str] | None) -> dict[Task, list[e.Event]]:
    """`names` is None for all tasks, which leaves their work wanted."""
    decided = cancel(map(session.task, names or session.tasks), "cancelled by the user", by_name=bool(names))
    for task, events in decided.items():
        if events and task.parent not in decided:
            events += tell_parent(task, f'The user cancelled your child "{task.id}". Its work will not be merged.')
    return decided


def tell_parent(task: Task, text: str) -> list[e.Event]:
    return [e.MessageSent(task.parent.id, "ramet", text)] if task.parent and not task.parent.settled else []


def _subtree(task: Task) -> list[Task]:
    """A child that was reopened after its parent landed no longer depends on it."""
    return [task, *(member for child in task.children if child.line != e.ROOT for member in _subtree(child))]


def write_off(task: Task, how: str) -> e.TaskEnded:
    return e.TaskEnded(task.id, State.DISCARDED, f"{how} after it ended as {task.state}: {task.reason}")


def sync(session: Session, repo: Repository, commit: str) -> e.TaskAdded | None:
    """None if the root line holds the commit already."""
    tip = session.lines[e.ROOT].tip if e.ROOT in session.lines else session.start.base
    if repo.is_ancestor(commit, tip):
        return None
    if repo.git("merge-base", commit, tip, check=False).code:
        raise BadInput(
            f"{commit[:12]} shares no history with session {session.id}. Check out the branch that it began on."
        )
    return e.TaskAdded(TaskSpec(id=unused("sync", session.tasks), prompt=_SYNC_OBJECTIVE, review=False), sync=commit)


def superseded_syncs(session: Session) -> list[e.Event]:
    failed = (task for task in session.tasks.values() if task.added.sync and task.ending and not task.ok)
    return [write_off(task, "replaced by a later sync") for task in failed]


def retry(session: Session) -> list[e.TaskReopened]:
    """Another go for every ended task whose work is still wanted and missing."""
    reopened: dict[Task, e.TaskReopened] = {}
    for task in session.tasks.values():
        repairable = session.settings.model or session.settings.agent or not task.added.sync
        if task.ending and not task.ok and repairable and (line := _open_line(task, reopened)) is not None:
            reopened[task] = e.TaskReopened(
                task.id, line, (task.last_landed.lane,) if task.last_landed else tuple(task.lanes)
            )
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
        raise RametError(f'"{task.id}" has finished ({task.state}), so the message was not delivered.{hint}')


def tell_parent_of_message(task: Task, message: e.MessageSent) -> list[e.Event]:
    """Return the notice that a parent gets when the user writes to its child."""
    if message.sender != "user":
        return []
    return tell_parent(task, f'The user sent your child "{task.id}" this message: {one_line(message.text, 2000)}')


def follow_up(task: Task, message: e.MessageSent) -> list[e.Event]:
    """Work that is held goes back with the message."""
    if task.spec.command:
        raise BadInput(f'"{task.id}" runs a command, which cannot read messages. `ramet resume --retry` runs it again.')
    if held := _held(task):
        return [message, *(e.AttemptMoved(one.number, State.REJECTED, SENT_BACK, again=Again.REVISE) for one in held)]
    line = _open_line(task, ())
    if line is None or not task.ending:
        raise RametError(f'"{task.id}" cannot be reopened now: it is ending, or its parent is ending or did not land.')
    lanes = (task.attempt.lane,) if task.attempt else tuple(task.lanes)
    return [message, e.TaskReopened(task.id, line, lanes)]


def next_turn(task: Task | None) -> list[e.Event]:
    """For a message that came too late for the turn before."""
    return [e.TaskReopened(task.id, e.ROOT, tuple(task.lanes))] if task and task.ending and task.called_back else []


def pin_goal(session: Session, goal: e.Goal) -> dict[Task, list[e.Event]]:
    lead = session.lead
    if lead is None or session.start.in_place:
        raise BadInput(
            f"A goal needs a lead agent and a git repository, and session {session.id} lacks one. Drop --session."
        )
    if not lead.ending and (lead.settled or lead.state in (State.MERGING, State.REVIEW)):
        raise RametError(f"The lead's work is being merged or is held ({lead.state}). Pin the goal after that.")
    message = e.MessageSent(lead.id, "user", f"Your goal is now: {goal.objective}\n\n{audit_terms(goal)}")
    return {lead: [e.GoalPinned(goal), *(follow_up(lead, message) if lead.ending else [message])]}


def _open_line(task: Task, reopened: Iterable[Task]) -> int | None:
    """Where an ended task could merge now: its parent's line, or the root once its parent's work is all there."""
    parent = task.parent
    if task.line == e.ROOT or parent is None:
        return e.ROOT
    if parent in reopened or parent.state in (*WITH_WORKER, State.PAUSED, State.QUEUED):
        return task.line
    landed = parent.state in LANDED and not task.lost_with_parent
    return e.ROOT if landed and _open_line(parent, reopened) == e.ROOT else None
