"""Holding back tasks that have not begun: near the end of a budget, and past `--limit`."""

from dataclasses import dataclass

from ramet.supervisor.errors import Exit
from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.budget import near_the_limit, shortfall
from ramet.supervisor.text import count, dollars


class Pacing:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._begun = set(begun(session))

    @property
    def admitted(self) -> int:
        """How many tasks count against `--limit`."""
        return len(self._begun)

    def holds_back(self, task: Task) -> str | None:
        if task in self._begun:
            return None
        return held_back(self._session, task, self.admitted)

    def admit(self, task: Task) -> str | None:
        """Counts the task as begun, unless there is a reason to hold it back."""
        if not (reason := self.holds_back(task)) and _counts(task):
            self._begun.add(task)
        return reason


def held_back(session: Session, task: Task, admitted: int | None = None) -> str | None:
    """Return why the task may not begin, if it may not.

    `admitted` is how many tasks count against `--limit`. By default these are the ones that the log shows as begun.
    """
    if task.attempts or task.lead or task.added.sync:
        return None
    limit = session.settings.limit
    if limit and _counts(task):
        if admitted is None:
            admitted = len(begun(session))
        if admitted >= limit:
            return "`ramet resume`, since --limit is reached"
    return near_the_limit(session, task)


def _counts(task: Task) -> bool:
    """A task's own children are part of it, but a lead's are the job."""
    return not task.lead and not task.added.sync and (task.parent is None or task.parent.lead)


def begun(session: Session) -> list[Task]:
    return [task for task in session.tasks.values() if task.attempts and _counts(task)]


def next_limit(session: Session, more: int | None) -> int | None:
    """For `resume`. A limit holds across a crash or an interruption, and ends once the session has paused at it."""
    if more:
        return len(begun(session)) + more
    return (
        None
        if (session.exit == Exit.PAUSED or (session.interactive and not session.stop)) and projection(session)
        else session.settings.limit
    )


@dataclass(frozen=True)
class Projection:
    """Of the tasks that `--limit` has held back, from the average of those that ran."""

    ran: int
    left: int
    input_tokens: int | None  # None if the rest need a model, and none that ran did
    output_tokens: int | None
    cost_usd: float | None


def projection(session: Session) -> Projection | None:
    ran, limit = begun(session), session.settings.limit
    left = [task for task in session.unfinished if not task.attempts and _counts(task)]
    if not limit or len(ran) < limit or not left:
        return None
    if not all(task.ending or task.state is State.REVIEW for task in ran):
        return None
    attempts = [attempt for task in ran for member in task.family() for attempt in member.attempts]
    used = sum((one.usage for attempt in attempts for one in (attempt, *attempt.consulted)), Usage())
    sample, rest = (sum(len(task.lanes) for task in tasks if task.spec.prompt) for tasks in (ran, left))
    if rest and not sample:
        return Projection(len(ran), len(left), None, None, None)
    scale = rest / max(sample, 1)
    cost = None if used.cost_usd is None else round(used.cost_usd * scale, 6)
    return Projection(len(ran), len(left), round(used.input_tokens * scale), round(used.output_tokens * scale), cost)


def why_paused(session: Session) -> str | None:
    """If a limit of the whole session is the cause."""
    if reason := shortfall(session):
        return reason
    if found := projection(session):
        tokens = (found.input_tokens or 0) + (found.output_tokens or 0)
        cost = f" and cost {dollars(found.cost_usd)}" if found.cost_usd else ""
        rate = f"At that rate the other {found.left} would use {tokens:,} tokens{cost}. `ramet resume` runs them"
        rest = rate if tokens else f"`ramet resume` runs the other {found.left}"
        return f"--limit stopped it after {count(found.ran, 'task')}. {rest}."
    waiting = (task for task in session.unfinished if not task.attempts)
    return next(filter(None, (near_the_limit(session, task) for task in waiting)), None)
