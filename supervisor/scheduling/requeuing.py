"""Which saved work goes through the queue again when the check has been corrected. These are pure functions.

Two kinds of work do: what a check or a conflict refused, and what the root line held before it was taken back. Each
gets a new attempt that begins with the saved commit and is `merging` at once.

A saved commit brings its whole history with it, and that may hold other tasks' work, as after `needs` or a repair. The
new attempt therefore builds on the new attempts of those tasks, and the queue lands it only after them. The same goes
for work that is not requeued now but may reach the queue later.
"""

from collections.abc import Callable, Collection, Sequence

from ramet.supervisor.errors import Cause
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, LANDED, REPAIRS, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.scheduling.decisions import open_line

# Given a commit, this returns the commits in its history.
History = Callable[[str], Collection[str]]

_REFUSED = (State.REJECTED, State.CONFLICT)
_WITH_FINISHED_WORK = FINAL | {State.MERGING, State.REVIEW}


def plan(
    session: Session, *, tip: str | None, taken_back: Sequence[Attempt], history: History, first_number: int
) -> e.WorkRequeued:
    """Return the record that requeues the work. `taken_back` is in the order in which it landed."""
    originals = _originals(session, taken_back)
    numbers = {original: number for number, original in enumerate(originals, first_number)}
    # One new attempt carries all of a task's work, however many times that landed.
    heirs = {original.task: numbers[original] for original in originals}
    successors = {attempt: heirs[attempt.task] for attempt in taken_back}
    successors |= numbers

    def builds_on(attempt: Attempt) -> set[int]:
        held = [other for other in taken_back if other.tip in history(attempt.base)]
        others = [other for other in (*held, *attempt.builds_on) if other.task is not attempt.task]
        return {successors.get(other, other.number) for other in others}

    requeued = []
    for original, line in originals.items():
        number = numbers[original]
        beneath = builds_on(original)
        if line != original.line and original.task.parent in heirs:
            beneath.add(heirs[original.task.parent])
        # Two tasks can each hold work of the other, if one has landed twice. The later one waits for the earlier.
        earlier = tuple(sorted(other for other in beneath if other < number))
        requeued.append(e.Requeued(attempt=number, original=original.number, line=line, builds_on=earlier))

    dependants = []
    for attempt in _may_land_later(session, originals):
        beneath = builds_on(attempt)
        if beneath != {other.number for other in attempt.builds_on}:
            dependants.append(e.Dependant(attempt.number, tuple(sorted(beneath))))
    return e.WorkRequeued(
        attempts=tuple(requeued),
        tip=tip,
        taken_back=tuple(attempt.number for attempt in taken_back),
        dependants=tuple(dependants),
    )


def can_be_taken_back(task: Task) -> bool:
    """Return whether one attempt can carry all of a task's landed work, and then speak for the whole task.

    That is not so while a follow-up is under way, or has failed and is still wanted.
    """
    if _refused(task):
        return True
    return task.ending is not None and task.ok


def needs_only_the_queue(task: Task) -> bool:
    """Return whether an unfinished task can go on without running its command or its agent."""
    for lane in task.open_lanes:
        attempt = task.latest.get(lane)
        if attempt is None or attempt.again or attempt.planning or attempt.state not in _WITH_FINISHED_WORK:
            return False
    return True


def with_work_below(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks, after those whose queued work they build on. They could not land without that."""
    below = [other.task for task in tasks for attempt in task.latest.values() for other in attempt.builds_on]
    queued = [task for task in below if task.state is State.MERGING and needs_only_the_queue(task)]
    return list(dict.fromkeys([*queued, *tasks]))


def _originals(session: Session, taken_back: Sequence[Attempt]) -> dict[Attempt, int]:
    """Return the attempts whose work is requeued, in the order of the queue, each with the line that it goes to."""
    last_landings: dict[Task, Attempt] = {}
    for attempt in taken_back:
        last_landings.pop(attempt.task, None)
        last_landings[attempt.task] = attempt

    originals: dict[Attempt, int] = {}
    for task, landed in last_landings.items():
        # A follow-up that was refused holds the work that had landed too.
        for attempt in _refused(task) or [landed]:
            originals[attempt] = e.ROOT
    refused = [attempt for task in session.tasks.values() for attempt in _refused(task) if attempt not in originals]
    refused.sort(key=lambda attempt: attempt.number)
    for attempt in refused:
        if attempt.task.line == e.ROOT:
            originals[attempt] = e.ROOT

    if session.settings.pr_each:
        return originals  # a child's work belongs in its parent's pull request
    requeued_tasks = {attempt.task for attempt in originals}
    for attempt in refused:
        task = attempt.task
        if task.line == e.ROOT:
            continue
        if task.parent in requeued_tasks:
            originals[attempt] = e.ROOT
        elif (line := open_line(task, ())) is not None:
            originals[attempt] = line
    return originals


def _refused(task: Task) -> list[Attempt]:
    """Return the task's saved work that was refused and is still wanted. In a race, each lane may have some."""
    if task.state in LANDED or task.unwanted or task.stop_reason or task.lost_with_parent:
        return []
    refused = []
    for lane in task.open_lanes:
        latest = task.latest.get(lane)
        if latest is None or latest.again not in (None, *REPAIRS):
            continue
        # Under `--pr-each`, work fails if the check fails on the base too.
        is_unjudged = latest.state is State.FAILED and latest.cause is Cause.CHECK
        attempt = latest if is_unjudged else latest.representative
        if (is_unjudged or attempt.state in _REFUSED) and attempt.commit and not attempt.planning:
            refused.append(attempt)
    return refused


def _may_land_later(session: Session, originals: Collection[Attempt]) -> list[Attempt]:
    """Return the attempts that are not requeued, but whose work a resume, a review or a retry can still send on."""
    requeued_lanes = {(attempt.task, attempt.lane) for attempt in originals}
    return [
        attempt
        for task in session.tasks.values()
        for attempt in task.latest.values()
        if task.line == e.ROOT and attempt.state not in LANDED and (task, attempt.lane) not in requeued_lanes
    ]
