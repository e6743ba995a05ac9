"""What `--pr-update` has done and has left to people, in words."""

from collections.abc import Callable

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.text import count, listing, one_line


def causes(tending: e.TendingPlanned, shown: Callable[[str], str] = one_line) -> str:
    """Return why a pull request was tended, in words that can follow "for". `shown` makes a name fit to be shown."""
    found = []
    if tending.conflicts:
        found.append(f"a conflict with {shown(tending.base_branch)}")
    if tending.failed_checks:
        found.append(f"the failure of {listing([shown(name) for name in tending.failed_checks], 3)}")
    if tending.remarks:
        found.append(count(len(tending.remarks), "review comment"))
    if tending.task_changed:
        found.append("a change to its task")
    return " and ".join(found)


def left_to_people(session: Session) -> tuple[e.LeftToPeople, ...]:
    return session.survey.for_people if session.survey else ()


def describe(left: e.LeftToPeople) -> str:
    return f"{left.url} needs a person: {left.reason}"
