"""What the Python API returns. Fields may be added, and none is taken away."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class TaskStatus:
    id: str
    parent: str | None
    state: State
    reason: str | None
    result: str | None
    commit: str | None
    ref: str | None
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class Summary:
    session: str
    ok: bool
    exit: int
    reason: str | None
    branch: str | None
    commit: str | None
    verified: bool
    tasks: tuple[TaskStatus, ...]
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class Event:
    """A record of the session's log."""

    seq: int
    time: float
    type: str
    task: TaskStatus | None  # the one concerned, as this record leaves it
    fields: Mapping[str, Any]


def status(session: Session, task: Task, live: bool) -> TaskStatus:
    from ramet.supervisor.views import rows

    row = rows.task_row(session, task, live)
    plain = {name: row[name] for name in ("id", "parent", "reason", "result", "commit", "ref")}
    return TaskStatus(state=State(row["state"]), usage=Usage(**row["usage"]), **plain)


def summary(session: Session) -> Summary:
    from ramet.supervisor.views import rows

    row = rows.summary(session)
    plain = {name: row[name] for name in ("session", "ok", "reason", "branch", "commit", "verified")}
    tasks = tuple(status(session, task, False) for task in session.tasks.values())
    return Summary(exit=session.exit, tasks=tasks, usage=Usage(**row["usage"]), **plain)


def at_rest(session: Session, task: Task) -> bool:
    """Whether it has ended, or can go on only after the user has done something."""
    if task.ending or task.state in (State.REVIEW, State.IDLE) or any(approval.waiting for approval in task.approvals):
        return True
    if task.state is State.PAUSED:
        return task.reason not in ("interrupted", "the supervisor died")  # those only wait for a slot
    if task.state is State.QUEUED:
        needs = (session.tasks[name] for name in task.spec.needs)
        return any(not need.ending and at_rest(session, need) for need in needs)
    open_children = [child for child in task.children if not child.ending]
    return (
        task.state is State.WAITING and bool(open_children) and all(at_rest(session, child) for child in open_children)
    )
