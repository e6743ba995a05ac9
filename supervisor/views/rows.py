"""A session as the JSON that scripts read. docs/commands.md describes it."""

import dataclasses
from typing import Any

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.views import consent
from ramet.supervisor.views.status import hint, observer_state, problems, shown_reason, shown_state


def usage(used: e.Usage) -> dict[str, Any]:
    cost = None if used.cost_usd is None else round(used.cost_usd, 6)
    return {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens, "cost_usd": cost}


def _work(session: Session, attempt: Attempt | None) -> dict[str, Any]:
    return {
        "commit": attempt and attempt.commit,
        "ref": session.attempt_ref(attempt) if attempt and attempt.commit else None,
    }


def attempt_row(session: Session, attempt: Attempt, live: bool, now: float) -> dict[str, Any]:
    choice = choose(session.settings, attempt.task.spec, attempt.lane)
    return {
        "attempt": attempt.lane,
        "number": attempt.number,
        "node": attempt.node,
        "agent": attempt.task.spec.prompt and choice.agent,
        "model": attempt.task.spec.prompt and (choice.model if choice.meant or not choice.is_external else None),
        "state": shown_state(attempt, live).value,
        "reason": attempt.reason,
        **_work(session, attempt),
        "seconds": round(max((attempt.stopped or now) - attempt.started, 0), 3),
        "usage": usage(attempt.usage),
    }


def task_row(session: Session, task: Task, live: bool) -> dict[str, Any]:
    return {
        "id": task.id,
        "parent": task.parent.id if task.parent else None,
        "state": shown_state(task, live).value,
        **_work(session, task.last_landed if task.state is State.MERGED else task.attempt),
        "result": task.attempt and task.attempt.result,
        "reason": shown_reason(session, task, live),
        "hint": hint(session, task),
        "denied": consent.denied(task),
        "flagged": consent.flagged(task),
        "usage": usage(task.usage),
        **({"pull_request": task.pull_request.url, "branch": task.pull_request.branch} if task.pull_request else {}),
    }


def result(session: Session) -> dict[str, str | None]:
    branch, commit = (
        (None, None)
        if session.start.in_place or session.settings.pr_each
        else (session.start.branch, session.branch_commit)
    )
    return {"branch": branch, "commit": commit}


def goal(session: Session) -> dict[str, Any] | None:
    if session.goal is None:
        return None
    audit = session.audit
    return {
        "objective": session.goal.objective,
        "check": session.goal.check,
        "met": not session.goal_open,
        "reason": audit and audit.reason,
        "weakened": audit.weakened if audit else [],
    }


def accounts(session: Session, live: bool) -> dict[str, Any]:
    """What `ps` and the summary say alike about the whole session."""
    observers = [
        {
            "id": one.id,
            "state": observer_state(one, live).value,
            "questions": len(one.attempts),
            "usage": usage(one.usage),
        }
        for one in session.observers.values()
    ]
    extras = {"observers": observers, "goal": goal(session)}
    return {"usage": usage(session.usage), **{name: value for name, value in extras.items() if value}}


def summary(session: Session) -> dict[str, Any]:
    from ramet.supervisor.models.pacing import projection

    assert session.stop
    projected = projection(session)
    return {
        "type": "summary",
        "session": session.id,
        "ok": session.exit == 0,
        **result(session),
        "verified": bool(session.settings.check) and (session.delivered or session.settings.pr_each),
        "reason": next(iter(problems(session)), None),
        "tasks": [task_row(session, task, live=False) for task in session.tasks.values()],
        **({"projection": dataclasses.asdict(projected)} if projected else {}),
        **accounts(session, live=False),
    }
