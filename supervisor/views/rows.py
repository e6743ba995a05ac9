"""A session as the JSON that scripts read. docs/commands.md describes it."""

import dataclasses
from typing import Any

from ramet.supervisor.log import events as e
from ramet.supervisor.log.artifacts import folder_name
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.views import causes, permissions, pull_requests, races
from ramet.supervisor.views.status import failed_tests, observer_state, only_in, problems, shown_reason, shown_state


def usage(used: e.Usage) -> dict[str, Any]:
    """Return the tokens and the cost, which is None if the model's price is not known."""
    cost = None if used.cost_usd is None else round(used.cost_usd, 6)
    return {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens, "cost_usd": cost}


def _saved_work(session: Session, attempt: Attempt | None) -> dict[str, Any]:
    if attempt and attempt.commit:
        return {"commit": attempt.commit, "ref": session.attempt_ref(attempt)}
    return {"commit": None, "ref": None}


def _verdict(session: Session, attempt: Attempt) -> dict[str, Any]:
    checked = session.verdict_on(attempt)
    if checked is None:
        return {"check": None, "check_output": None}
    if checked.passed:
        return {"check": "passed", "check_output": None}
    return {"check": "failed", "check_output": checked.output}


def attempt_row(session: Session, attempt: Attempt, live: bool, now: float) -> dict[str, Any]:
    """Return one attempt as JSON. `live` says whether a supervisor is running the session."""
    agent = model = None
    if attempt.task.spec.prompt:
        choice = choose(session.settings, attempt.task.spec, attempt.lane)
        agent = choice.agent
        # An external agent picks its own model, unless one was chosen for it.
        if choice.model_is_explicit or not choice.is_external:
            model = choice.model
    seconds = max((attempt.stopped or now) - attempt.started, 0)
    return {
        "attempt": attempt.lane,
        "number": attempt.number,
        "node": attempt.node,
        "agent": agent,
        "model": model,
        "state": shown_state(attempt, live).value,
        "reason": attempt.reason,
        "cause": attempt.cause,
        **_verdict(session, attempt),
        **_saved_work(session, attempt),
        "seconds": round(seconds, 3),
        "usage": usage(attempt.usage),
    }


def task_row(session: Session, task: Task, live: bool) -> dict[str, Any]:
    """Return one task as JSON. `live` says whether a supervisor is running the session."""
    attempt_with_work = task.attempt
    if task.last_landed and (task.state is State.MERGED or task.finished_round):
        attempt_with_work = task.last_landed
    holder = only_in(task)
    row = {
        "id": task.id,
        "parent": task.parent.id if task.parent else None,
        "state": shown_state(task, live).value,
        "only_in": holder.id if holder else None,
        **_saved_work(session, attempt_with_work),
        "result": task.report,
        "reason": shown_reason(session, task, live),
        "cause": causes.cause(session, task),
        "failed_tests": list(failed_tests(task)),
        "round": task.round if task.spec.until else None,
        "max_rounds": task.last_round if task.spec.until else None,
        "hint": causes.next_step(session, task, live),
        "remarks": attempt_with_work.remarks if attempt_with_work else None,
        "denied": permissions.denied(task),
        "flagged": permissions.flagged(task),
        "ignored": list(task.attempt.ignored) if task.attempt else [],
        "artifacts": [],
        "usage": usage(task.usage),
    }
    if kept := task.artifacts:
        row["artifacts"] = [file.path for file in kept.files]
        row["artifacts_folder"] = folder_name(task.id)
        row["artifacts_left_out"] = list(kept.left_out)
    if offered := races.offered(task):
        row["offered"] = [attempt_row(session, attempt, live, session.updated) for attempt in offered]
    if task.pull_request:
        row["pull_request"] = task.pull_request.url
        row["branch"] = task.pull_request.branch
    if task.tending and task.tending.has_a_cause:
        row["tended"] = {
            "conflicts": task.tending.conflicts,
            "failed_checks": list(task.tending.failed_checks),
            "comments": len(task.tending.remarks),
            "task_changed": task.tending.task_changed,
        }
    return row


def result(session: Session) -> dict[str, str | None]:
    """Return the result branch and its commit. Both are None for a session that delivers to no such branch."""
    if session.start.in_place or session.settings.pr_each:
        return {"branch": None, "commit": None}
    return {"branch": session.start.branch, "commit": session.branch_commit}


def goal(session: Session) -> dict[str, Any] | None:
    """Return the session's goal and its latest audit, or None if it has no goal."""
    if session.goal is None:
        return None
    audit = session.audit
    return {
        "objective": session.goal.objective,
        "check": session.goal.check,
        "met": not session.goal_open,
        "reason": audit.reason if audit else None,
        "weakened": audit.weakened if audit else [],
    }


def session_totals(session: Session, live: bool) -> dict[str, Any]:
    """Return the fields that `ps` and the summary share. The observers and the goal are there only if there are any."""
    totals: dict[str, Any] = {
        "usage": usage(session.usage),
        "known_failures": list(session.known_failures),
        "flaky": list(session.flaky),
    }
    if session.observers:
        totals["observers"] = [_observer_row(observer, live) for observer in session.observers.values()]
    if session.settings.pr_update:
        totals["left_to_people"] = [
            {"pull_request": left.url, "branch": left.branch, "task": left.task, "reason": left.reason}
            for left in pull_requests.left_to_people(session)
        ]
    if session.goal:
        totals["goal"] = goal(session)
    return totals


def _observer_row(observer: Task, live: bool) -> dict[str, Any]:
    return {
        "id": observer.id,
        "state": observer_state(observer, live).value,
        "questions": len(observer.attempts),
        "usage": usage(observer.usage),
    }


def summary(session: Session) -> dict[str, Any]:
    """Return the last line of `--json`, for a session that has stopped."""
    from ramet.supervisor.models.pacing import projection

    assert session.stop
    found_problems = problems(session)
    row: dict[str, Any] = {
        "type": "summary",
        "session": session.id,
        "ok": session.exit == 0,
        **result(session),
        "verified": bool(session.settings.check) and (session.delivered or session.settings.pr_each),
        "reason": found_problems[0] if found_problems else None,
        "tasks": [task_row(session, task, live=False) for task in session.tasks.values()],
    }
    if session.source and session.source.left_out:
        row["left_out"] = session.source.left_out
    if projected := projection(session):
        row["projection"] = dataclasses.asdict(projected)
    return row | session_totals(session, live=False)
