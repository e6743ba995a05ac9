"""The merge queue of a running session, as JSON and as text. The queues of all lines are shown as one."""

from typing import Any

from ramet.supervisor.control.protocol import QueuedWork
from ramet.supervisor.log.model import Check, Session
from ramet.supervisor.text import count, listing, one_line, span

_KINDS = {"merge": "full", "subset": "subset"}  # by purpose. Runs with another purpose are not the queue's
_LISTS = (("under_check", "Under check"), ("suspects", "Suspects"), ("waiting", "Waiting"))


def row(session: Session, work: QueuedWork, now: float) -> dict[str, Any]:
    """Return the queue as JSON. `work` is what the supervisor says is in it."""
    last_run = _last_full_run(session)
    running = [check for check in session.checks.values() if check.running and check.started.purpose in _KINDS]
    runs = [_run_row(session, check, last_run, now) for check in running]
    estimates = [run["seconds_left"] for run in runs if run["seconds_left"] is not None]
    return {
        "under_check": list(work.under_check),
        "suspects": list(work.suspects),
        "waiting": list(work.waiting),
        "runs": runs,
        "last_run_seconds": None if last_run is None else round(last_run, 3),
        "seconds_left": max(estimates, default=None),
    }


def describe(queue: dict[str, Any]) -> list[str]:
    """Return a line on the runs and one on each list of tasks, for a queue as `row` gives it. An idle one has none."""
    lines = []
    if queue["runs"]:
        lines.append(f"Running: {_describe_runs(queue)}")
    for key, label in _LISTS:
        if names := [one_line(name, 40) for name in queue[key]]:
            lines.append(f"{label}: {listing(names, 12)}")
    return lines


def in_brief(queue: dict[str, Any]) -> str | None:
    """Return the queue in one line that counts its tasks, or None if it is idle."""
    counts = []
    if queue["under_check"]:
        counts.append(f"{len(queue['under_check'])} under check")
    if queue["suspects"]:
        counts.append(count(len(queue["suspects"]), "suspect"))
    if queue["waiting"]:
        counts.append(f"{len(queue['waiting'])} waiting")
    parts = [", ".join(counts)] if counts else []
    if queue["runs"]:
        parts.append(_describe_runs(queue))
    return f"Queue: {'; '.join(parts)}" if parts else None


def _last_full_run(session: Session) -> float | None:
    """Return the seconds that the full run took which was the last to finish."""
    lengths_by_end = {
        check.start_time + check.seconds: check.seconds
        for check in session.checks.values()
        if check.started.purpose == "merge" and check.seconds is not None
    }
    return lengths_by_end[max(lengths_by_end)] if lengths_by_end else None


def _run_row(session: Session, check: Check, last_run: float | None, now: float) -> dict[str, Any]:
    started = check.started
    seconds = max(now - check.start_time, 0)
    seconds_left = None
    if started.purpose == "merge" and last_run is not None:
        seconds_left = round(max(last_run - seconds, 0), 3)
    stacked = started.stacking.attempts if started.stacking else ()
    return {
        "check": started.check,
        "kind": _KINDS[started.purpose],
        "tasks": [session.attempts[number].task.id for number in stacked],
        "on_base": started.commit == session.start.base,
        "tests": list(started.only),
        "seconds": round(seconds, 3),
        "seconds_left": seconds_left,
    }


def _describe_runs(queue: dict[str, Any]) -> str:
    kinds = [run["kind"] for run in queue["runs"] if not run["on_base"]]
    parts = []
    if len(kinds) < len(queue["runs"]):
        time_left = "" if "full" in kinds else _time_left(queue)
        parts.append(f"the check of the base{time_left}")
    if full_runs := kinds.count("full"):
        parts.append(count(full_runs, "full run") + _time_left(queue))
    if subsets := kinds.count("subset"):
        parts.append(f"{count(subsets, 'run')} of failed tests only")
    return ", ".join(parts)


def _time_left(queue: dict[str, Any]) -> str:
    left = queue["seconds_left"]
    if left is None:
        return ""
    if left == 0:
        return f" (longer than the last, which took {span(queue['last_run_seconds'])})"
    return f" (about {span(max(round(left), 1))} left)"
