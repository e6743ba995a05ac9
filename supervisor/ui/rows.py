"""A session as the JSON that scripts read. docs/commands.md describes it."""

import dataclasses
from pathlib import Path
from typing import Any

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, LANDED, NOT_LANDED, REPAIRS, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.text import argument, count, dollars, listing
from ramet.supervisor.ui import consent

_NEED_A_SUPERVISOR = (State.RUNNING, State.WAITING, State.IDLE, State.MERGING)
UNSAVED = "`ramet resume` continues it, and `ramet gc` saves what its worktree holds"


def shown_state(subject: Task | Attempt, live: bool) -> State:
    """Nothing runs without a supervisor, whatever its last record said."""
    if live and isinstance(subject, Task) and subject.converses and subject.state in LANDED:
        return State.IDLE
    return State.PAUSED if not live and subject.state in _NEED_A_SUPERVISOR else subject.state


def stranded(task: Task) -> Task | None:
    """The ancestor that did not land, if that keeps this task's merged work out of the result."""
    below = task
    while task.state is State.MERGED and below.line != e.ROOT and (above := below.parent):
        if (above.state in FINAL and above.state not in LANDED) or below.lost_with_parent:
            return above
        below = above
    return None


def shown_reason(session: Session, task: Task, live: bool) -> str | None:
    if task.attempt and (kept := task.attempt.kept):
        where = kept.path
        if (Path(where).parent / "overlaid").exists():
            where += " (only what it wrote; a device file marks a deletion)"
        return f"{task.reason or 'stopped'}; its worktree was kept at {where}, because saving failed: {kept.reason}"
    if above := stranded(task):
        return (
            f"merged into {session.line_ref(task.line)}, but not into the result, "
            f"since that work of {above.id} did not land"
        )
    if not live and shown_state(task, live) is not task.state:
        return "interrupted" if session.stop else f"the supervisor died; {UNSAVED}"
    if task.last_landed and task.state in FINAL - LANDED:
        return f"its earlier work landed, and its follow-up did not: {task.reason}"
    return task.reason


def story(task: Task) -> str | None:
    """How a task came to land, if not at the first go."""
    winner = task.winner
    if winner is None:
        return None
    parts = [task.pull_request.url] if task.pull_request else []
    parts += [f"attempt {winner.lane} won"] if len(task.lanes) > 1 else []
    if winner.previous and winner.previous.again in REPAIRS:
        conflicts = winner.previous.conflicts
        cause = (
            f"a conflict in {listing(conflicts, 3)}"
            if conflicts
            else "a failed check"
            if winner.previous.state is State.REJECTED
            else "a conflict"
        )
        parts.append(f"repaired after {cause}")
    if winner.previous and winner.previous.again is Again.REVISE:
        parts.append("revised after a review")
    return ", ".join(parts) or None


def hint(session: Session, task: Task) -> str | None:
    """What the user can do about it."""
    attempt, which = task.attempt, f"--session {session.id}"
    if task.state is State.REVIEW and task.planning:
        return f"To read the plan: ramet approvals {which}, then ramet approve or ramet deny [--reason TEXT]"
    if task.state is State.REVIEW:
        pick = " --attempt N" * (len(task.lanes) > 1)
        return f"To review: ramet diff {which}{pick} {argument(task.id)}, then ramet merge or ramet discard"
    if attempt and attempt.commit and task.state in NOT_LANDED and not session.settings.pr_each:
        first = f"git merge {session.start.branch}" if task.added.sync else f"ramet apply {which}"
        return f"To finish by hand: {first}" + (
            "" if task.added.sync else f", then git merge {session.attempt_ref(attempt)}"
        )
    return None


def overlap_warning(overlap: e.OverlapFound) -> str:
    return f"{listing(overlap.others, 3)} also changes {listing(overlap.paths, 3)}"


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
        "model": attempt.task.spec.prompt and (choice.model if choice.meant or not choice.is_guest else None),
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


def spent(used: e.Usage) -> str:
    """Dollars where the price is known."""
    if used.cost_usd is not None or not used.tokens:
        return dollars(used.cost_usd) if used.cost_usd else ""
    return (
        f"{used.tokens / 1e6:.1f}M tok"
        if used.tokens >= 1e6
        else f"{used.tokens // 1000}k tok"
        if used.tokens >= 1e4
        else f"{used.tokens} tok"
    )


def observer_state(observer: Task, live: bool) -> State:
    return State.RUNNING if live and any(one.state is State.RUNNING for one in observer.attempts) else State.IDLE


def observer_note(observer: Task) -> str:
    answered = sum(attempt.answer is not None for attempt in observer.attempts)
    return count(answered, {"scout": "answer", "reviewer": "review"}.get(observer.observer or "", "audit"))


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
    from ramet.supervisor.scheduling.pacing import projection

    assert session.stop
    projected = projection(session)
    return {
        "type": "summary",
        "session": session.id,
        "ok": session.exit == 0,
        **result(session),
        "verified": bool(session.settings.check) and (session.delivered or session.settings.pr_each),
        "reason": session.stop.reason or undelivered(session),
        "tasks": [task_row(session, task, live=False) for task in session.tasks.values()],
        **({"projection": dataclasses.asdict(projected)} if projected else {}),
        **accounts(session, live=False),
    }


def undelivered(session: Session) -> str | None:
    """Why the result branch does not hold what was merged."""
    root = session.lines.get(e.ROOT)
    if session.delivered or root is None or root.green is None:
        return None
    if session.start.in_place:
        return "the check fails on the folder"
    cause = f"the branch {session.start.branch} could not be moved" if root.green else "the check fails on the result"
    return f"{cause}; what was merged is at {session.line_ref(e.ROOT)}"


def status(session: Session, live: bool) -> str:
    if session.stop is None:
        return "running" if live else "crashed"
    return {0: "succeeded", 1: "incomplete", 4: "paused"}.get(session.stop.exit, "interrupted")
