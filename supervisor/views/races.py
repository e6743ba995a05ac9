"""The check's verdicts on the attempts of a race, in the words that each view uses."""

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.text import one_line, tail


def offered(task: Task) -> list[Attempt]:
    """Return the attempts of a race that are held for the user's pick, in the order of their lanes."""
    if len(task.lanes) == 1:
        return []
    return [attempt for _, attempt in sorted(task.latest.items()) if attempt.state is State.REVIEW]


def verdict(session: Session, attempt: Attempt) -> str:
    """Say whether the check passes on the attempt's work. The text is empty if the check has not been run on it."""
    checked = session.verdict_on(attempt)
    if checked is None:
        return ""
    return "check passed" if checked.passed else "check failed"


def failure(session: Session, attempt: Attempt) -> str:
    """Return the last line that the check printed, if it failed on the attempt's work."""
    checked = session.verdict_on(attempt)
    return one_line(tail(checked.output, 1), 200) if checked else ""


def describe_offer(session: Session, task: Task) -> list[str]:
    """Return a line with the verdict on each attempt that the user may pick."""
    lines = []
    for attempt in offered(task):
        if words := verdict(session, attempt):
            parts = [f"Attempt {attempt.lane}", words, failure(session, attempt)]
            lines.append(": ".join(part for part in parts if part))
    return lines
