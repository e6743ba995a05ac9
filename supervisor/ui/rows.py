"""A session as the JSON that scripts read. docs/commands.md describes it."""

from typing import Any

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session, Task
from ramet.supervisor.log.states import FINAL, State

_NEED_A_SUPERVISOR = (State.RUNNING, State.WAITING, State.IDLE, State.MERGING)


def shown_state(task: Task, live: bool) -> State:
    """Nothing runs without a supervisor, whatever its last record said."""
    return State.PAUSED if not live and task.state in _NEED_A_SUPERVISOR else task.state


def stranded(task: Task) -> Task | None:
    """The ancestor that did not land, if that keeps this task's merged work out of the result."""
    above = task.parent
    while task.state is State.MERGED and above:
        if above.state in FINAL and above.state not in (State.MERGED, State.UNCHANGED):
            return above
        above = above.parent
    return None


def shown_reason(session: Session, task: Task, live: bool) -> str | None:
    if task.attempt and (kept := task.attempt.kept):
        return f"{task.reason or 'stopped'}; its worktree was kept at {kept.path}, because saving failed: {kept.reason}"
    if above := stranded(task):
        return f"merged into {session.line_ref(task.line)}, but not into the result, since {above.id} did not land"
    if shown_state(task, live) is not task.state:
        return "interrupted" if session.stop else "the supervisor died"
    return task.reason


def usage(used: e.Usage) -> dict[str, Any]:
    return {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens, "cost_usd": None}


def task_row(session: Session, task: Task, live: bool) -> dict[str, Any]:
    attempt = task.attempt
    return {
        "id": task.id,
        "parent": task.parent.id if task.parent else None,
        "state": shown_state(task, live).value,
        "commit": attempt.commit if attempt else None,
        "ref": session.attempt_ref(attempt) if attempt and attempt.commit else None,
        "result": attempt.result if attempt else None,
        "reason": shown_reason(session, task, live),
        "usage": usage(task.usage),
    }


def summary(session: Session) -> dict[str, Any]:
    assert session.stop
    return {
        "type": "summary",
        "session": session.id,
        "ok": session.exit == 0,
        "branch": session.start.branch,
        "commit": session.branch_commit,
        "verified": bool(session.settings.check) and session.delivered,
        "reason": session.stop.reason or undelivered(session),
        "tasks": [task_row(session, task, live=False) for task in session.tasks.values()],
        "usage": usage(session.usage),
    }


def undelivered(session: Session) -> str | None:
    """Why the result branch does not hold what was merged."""
    root = session.lines.get(e.ROOT)
    if session.delivered or root is None or root.green is None:
        return None
    cause = f"the branch {session.start.branch} could not be moved" if root.green else "the check fails on the result"
    return f"{cause}; what was merged is at {session.line_ref(e.ROOT)}"


def status(session: Session, live: bool) -> str:
    if session.stop is None:
        return "running" if live else "crashed"
    return {0: "succeeded", 1: "incomplete", 4: "paused"}.get(session.stop.exit, "interrupted")
