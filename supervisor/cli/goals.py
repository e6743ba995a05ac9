"""The parts of `ramet goal` that act on a session that exists."""

from collections.abc import Mapping

from ramet.supervisor.cli.lookups import given_flags
from ramet.supervisor.cli.printing import answer
from ramet.supervisor.cli.review import run_decision
from ramet.supervisor.client.goals import make_goal
from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views import rows
from ramet.supervisor.views.summary import describe_goal


def show(folder: SessionFolder, as_json: bool) -> int:
    """Print how the session's goal stands. The exit code says whether it is met."""
    session = folder.read()
    if session.goal is None:
        raise BadInput(f'Session {session.id} has no goal. To start one: ramet goal "OBJECTIVE" --check CMD')
    answer(as_json, {"session": session.id, "goal": rows.goal(session)}, describe_goal(session))
    return Exit.INCOMPLETE if session.goal_open else Exit.OK


def pin(folder: SessionFolder, objective: str, flags: Mapping[str, object], as_json: bool) -> int:
    """Give the session's lead a goal. A session that has stopped is run until its lead comes to rest."""
    for name in given_flags(flags):
        if name != "check":
            flag = "--" + name.replace("_", "-")
            raise BadInput(f"{flag} cannot be changed by pinning a goal. Drop it, or drop --session.")
    request = protocol.PinGoal(make_goal(objective, flags["check"] or folder.read().settings.check))
    try:
        call(folder, request)
    except NotRunning:
        return run_decision(folder, request, as_json)
    answer(as_json, {"session": folder.id, "goal": rows.goal(folder.read())}, "Pinned.", aside=True)
    return Exit.OK
