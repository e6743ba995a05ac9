"""Making a goal from what the user typed."""

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.events import Goal
from ramet.supervisor.settings.values import Command, convert_value


def make_goal(objective: str, check: object) -> Goal:
    """Return the goal that `check` is to judge. A goal without a check is refused."""
    if not check:
        raise BadInput('A goal needs a command that tells whether it is met. Pass one: --check "pytest -q"')
    return Goal(objective, convert_value(check, Command, "--check"))
