"""How a task or a session stands, in the words that every view uses."""

from pathlib import Path

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, LANDED, NOT_LANDED, REPAIRS, WITH_WORKER, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.text import argument, count, dollars, listing

_NEED_A_SUPERVISOR = (*WITH_WORKER, State.MERGING)
UNSAVED = "`ramet resume` continues it, and `ramet gc` saves what its worktree holds"


def shown_state(subject: Task | Attempt, live: bool) -> State:
    """Nothing runs without a supervisor, whatever its last record said."""
    if live and isinstance(subject, Task) and subject.interactive and subject.state in LANDED:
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
        if task.added.sync:
            return f"To finish by hand: git merge {session.start.branch}"
        first = f"ramet apply {which}, then " if session.has_result else ""
        return f"To finish by hand: {first}git merge {session.attempt_ref(attempt)}"
    return None


def overlap_warning(overlap: e.OverlapFound) -> str:
    return f"{listing(overlap.others, 3)} also changes {listing(overlap.paths, 3)}"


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


def undelivered(session: Session) -> str | None:
    """Why the result branch does not hold what was merged."""
    root = session.lines.get(e.ROOT)
    if session.delivered or root is None or root.green is None:
        return None
    if session.start.in_place:
        return "the check fails on the folder"
    if not root.green and not session.merged_anything:
        return "the check fails on the base, and nothing was merged"
    cause = f"the branch {session.start.branch} could not be moved" if root.green else "the check fails on the result"
    return f"{cause}; what was merged is at {session.line_ref(e.ROOT)}"


def status(session: Session, live: bool) -> str:
    if session.stop is None:
        return "running" if live else "crashed"
    return {0: "succeeded", 1: "incomplete", 4: "paused"}.get(session.stop.exit, "interrupted")


def problems(session: Session) -> list[str]:
    """Of the session as a whole."""
    return [*filter(None, [session.stop.reason if session.stop else None, undelivered(session)])]
