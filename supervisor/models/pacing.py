"""Holding back tasks that have not begun: near the end of a budget, past `--limit`, and at `max_open_prs`."""

from dataclasses import dataclass

from ramet.supervisor.errors import Exit
from ramet.supervisor.log.events import Usage
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.gauges import near_the_limit, shortfall
from ramet.supervisor.text import count, dollars

_TOO_MANY_OPEN = "a pull request to be merged or closed, since max_open_prs is reached"


class Pacing:
    """Decides which tasks may begin, and remembers those that it has let begin."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._begun = set(begun(session))
        self._starting: set[Task] = set()  # they may open a pull request, and the log does not show them yet

    @property
    def admitted(self) -> int:
        """How many tasks count against `--limit`."""
        return len(self._begun)

    def holds_back(self, task: Task) -> str | None:
        if task in self._begun:
            return None
        if task.may_open_a_pull_request and not self.has_room_for_a_pull_request:
            return _TOO_MANY_OPEN
        return held_back(self._session, task, self.admitted)

    @property
    def has_room_for_a_pull_request(self) -> bool:
        self._starting = {task for task in self._starting if not task.attempts and not task.ending}
        return not _is_at_max_open(self._session, len(self._starting))

    def admit(self, task: Task) -> str | None:
        """Count the task as begun, or return the reason to hold it back."""
        reason = self.holds_back(task)
        if not reason and _counts(task):
            if task not in self._begun and task.may_open_a_pull_request:
                self._starting.add(task)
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
    if task.may_open_a_pull_request and _is_at_max_open(session):
        return _TOO_MANY_OPEN
    return near_the_limit(session, task)


def _is_at_max_open(session: Session, starting: int = 0) -> bool:
    """Return whether `max_open_prs` is reached. A task that is at work holds a place for its pull request."""
    most = session.settings.max_open_prs
    if most is None or session.survey is None:
        return False
    return session.survey.open + len(session.opening) + starting >= most


def _counts(task: Task) -> bool:
    """Return whether the task counts against `--limit`. A task's children are part of it, but a lead's are the job."""
    return not task.lead and not task.added.sync and (task.parent is None or task.parent.lead)


def begun(session: Session) -> list[Task]:
    """Return the tasks that have begun and count against `--limit`."""
    return [task for task in session.tasks.values() if task.attempts and _counts(task)]


def next_limit(session: Session, more: int | None) -> int | None:
    """Return the limit for `resume`. It outlasts a crash or an interruption, and ends once the session paused at it."""
    if more:
        return len(begun(session)) + more
    came_to_rest = session.exit == Exit.PAUSED or (session.interactive and not session.stop)
    if came_to_rest and projection(session):
        return None
    return session.settings.limit


@dataclass(frozen=True)
class Projection:
    """What the tasks that `--limit` has held back would use, by the average of those that ran."""

    ran: int
    left: int
    input_tokens: int | None  # None if the rest need a model, and none that ran did
    output_tokens: int | None
    cost_usd: float | None


def projection(session: Session) -> Projection | None:
    """Return the projection, if `--limit` holds tasks back and all that it let run have ended."""
    ran = begun(session)
    limit = session.settings.limit
    left = [task for task in session.unfinished if not task.attempts and _counts(task)]
    if not limit or len(ran) < limit or not left:
        return None
    if not all(task.ending or task.state is State.REVIEW for task in ran):
        return None
    sample = _agents_in(ran)
    rest = _agents_in(left)
    if rest and not sample:
        return Projection(ran=len(ran), left=len(left), input_tokens=None, output_tokens=None, cost_usd=None)
    used = sum(map(_usage_of_family, ran), Usage())
    scale = rest / max(sample, 1)
    return Projection(
        ran=len(ran),
        left=len(left),
        input_tokens=round(used.input_tokens * scale),
        output_tokens=round(used.output_tokens * scale),
        cost_usd=None if used.cost_usd is None else round(used.cost_usd * scale, 6),
    )


def _agents_in(tasks: list[Task]) -> int:
    return sum(len(task.lanes) for task in tasks if task.spec.prompt)


def _usage_of_family(task: Task) -> Usage:
    """Return what the task, its descendants and the observers that they consulted have used."""
    usage = Usage()
    for member in task.family():
        for attempt in member.attempts:
            usage += attempt.usage
            for consulted in attempt.consulted:
                usage += consulted.usage
    return usage


def why_paused(session: Session) -> str | None:
    """Return why the session paused, if a limit of the whole session is the cause."""
    if reason := shortfall(session):
        return reason
    if found := projection(session):
        return f"--limit stopped it after {count(found.ran, 'task')}. {_about_the_rest(found)}."
    waiting = [task for task in session.unfinished if not task.attempts and task.may_open_a_pull_request]
    if waiting and _is_at_max_open(session):
        return (
            f"the limit max_open_prs = {session.settings.max_open_prs} is reached, which holds back "
            f"{count(len(waiting), 'task')}. Once some pull requests are merged or closed, `ramet resume` or a new run "
            "goes on"
        )
    for task in session.unfinished:
        if not task.attempts and (reason := near_the_limit(session, task)):
            return reason
    return None


def _about_the_rest(found: Projection) -> str:
    tokens = (found.input_tokens or 0) + (found.output_tokens or 0)
    if not tokens:
        return f"`ramet resume` runs the other {found.left}"
    cost = f" and cost {dollars(found.cost_usd)}" if found.cost_usd else ""
    return f"At that rate the other {found.left} would use {tokens:,} tokens{cost}. `ramet resume` runs them"
