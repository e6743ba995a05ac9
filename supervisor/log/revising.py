"""The part of the fold that brings a session's tasks in line with its task file.

A task that starts afresh is a new `Task` under the old id, so nothing of its conversation, its children or its verdicts
carries over. The old one leaves `Session.tasks` for `Session.replaced`. Its attempts, and so its refs, stay.
"""

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.log.task import Task

_REMOVED = "it is no longer in the task file"
_REPLACED = "its task was started afresh"


def set_aside(session: Session, revision: e.Revision, time: float) -> None:
    """End the tasks that the revision removes or starts afresh. The caller then adds the revision's tasks."""
    for name in revision.removed:
        task = session.tasks[name]
        _end(session, task, _REMOVED, time)
        task.removed = True
    for added in revision.tasks:
        if task_before := session.tasks.get(added.spec.id):
            _end(session, task_before, _REPLACED, time)
            _make_way(session, task_before)


def _end(session: Session, top: Task, reason: str, time: float) -> None:
    for task in top.subtree():
        for attempt in task.latest.values():
            if attempt.state is State.RUNNING:
                session.running -= 1
            if attempt.state not in FINAL:
                attempt.state = State.MERGED if attempt.landed else State.CANCELLED
                attempt.reason = reason
                attempt.stalled = None
                attempt.stopped = attempt.stopped or time
        if task is top:
            task.ending = e.TaskEnded(task.id, State.DISCARDED, reason)
        elif not task.ending:
            task.ending = e.TaskEnded(task.id, State.CANCELLED, f"its parent, {top.id}, ended")
        task.ended = task.ended or time


def _make_way(session: Session, top: Task) -> None:
    """Take the task's descendants out of the session. The task itself keeps its place until its successor takes it."""
    for task in top.subtree():
        if task.attempts:
            session.replaced.append(task)
        if task is not top:
            del session.tasks[task.id]
