"""Wording the outcome of a decision for the line above the input."""

from ramet.supervisor.client import outcomes
from ramet.supervisor.client.decisions import Outcome
from ramet.supervisor.errors import RametError
from ramet.supervisor.views.summary import next_command


def report_decision(outcome: Outcome, problem: str | None = None) -> str:
    """Return how the tasks stand. Unless all is well with them, the same text is raised, and so shown as an error."""
    session, tasks = outcome
    lines = outcomes.describe_tasks(session, tasks)
    if problem:
        lines.append(problem)
    if session.stop:
        if tasks and session.stop.reason:
            lines.insert(0, session.stop.reason)
        lines.append(f"Next: {next_command(session, None)}")
    text = "\n".join(lines)
    if problem or outcomes.exit_code(session, tasks):
        raise RametError(text)
    return text
