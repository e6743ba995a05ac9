"""Which rows the fleet has, and in which order: whatever needs the user comes first."""

from collections.abc import Iterator
from typing import NamedTuple

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.views import status

_ASKS, _HELD, _STUCK, _LEAD, _WORKS, _QUEUED, _OVER = range(7)


class Row(NamedTuple):
    task: Task
    branch: str  # the lines of the tree that lead to it


def asks(task: Task) -> bool:
    return any(approval.waiting for approval in task.approvals)


def needs_the_user(task: Task) -> bool:
    return _urgency(task) < _LEAD


def state_of(task: Task, live: bool) -> State:
    return status.observer_state(task, live) if task.observer else status.shown_state(task, live)


def ordered(session: Session, live: bool, wanted: str = "", keep: Task | None = None) -> list[Row]:
    """A task is kept if its id or state has every word of `wanted`, and then so are its ancestors."""
    words, ranks = wanted.lower().split(), dict[Task, int]()
    for task in reversed(session.tasks.values()):  # so children come before their parents
        below = [ranks[child] for child in task.children if child in ranks]
        if (
            below
            or task is keep
            or not words
            or all(word in f"{task.id.lower()} {state_of(task, live)}" for word in words)
        ):
            ranks[task] = min([_urgency(task), *below])

    def walk(tasks: list[Task], indent: str | None) -> Iterator[Row]:
        kept = sorted((task for task in tasks if task in ranks), key=ranks.__getitem__)
        for task in kept:
            last = task is kept[-1]
            yield Row(task, "" if indent is None else indent + ("\u2514 " if last else "\u251c "))
            yield from walk(task.children, "" if indent is None else indent + ("  " if last else "\u2502 "))

    observers = [Row(one, "") for one in session.observers.values() if all(word in one.id for word in words)]
    return [*walk([task for task in session.tasks.values() if not task.parent], None), *observers]


def _urgency(task: Task) -> int:
    if task.observer:
        return _OVER
    state = task.state
    if asks(task) or state is State.REVIEW:
        return _ASKS if asks(task) else _HELD
    if state in (State.PAUSED, State.IDLE) or (state in NOT_LANDED and not task.unwanted):
        return _STUCK
    return _LEAD if task.lead else _OVER if state in FINAL else _QUEUED if state is State.QUEUED else _WORKS
