"""What the lead is told about its goal."""

from ramet.supervisor.log.events import Goal


def audit_terms(goal: Goal) -> str:
    """Return the paragraph that says how the goal is judged."""
    return (
        f"You cannot finish until the goal passes an audit. This command is run afresh on your result: {goal.check}\n"
        "Then an auditor compares your diff with the goal, and is shown every test that was deleted or weakened. "
        "Nothing that you say changes the outcome, so finish only when all of the goal is met."
    )
