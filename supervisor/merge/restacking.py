"""Repairs that build on work which is still in the queue.

A repair of a conflict starts from the stack, so that it need not wait for the check. Its commit then holds the work
below it, and may land only after all of that has. If some of it does not land, the repair goes back to its task, with
that work taken out again. This uses up none of the task's repairs.
"""

from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import FINAL, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.refusal import Refusal


def may_build_on_the_stack(task: Task) -> bool:
    """Return whether unlanded work could be taken out of the task's again. A sync and a parent keep their history."""
    return not (task.added.sync or task.lead or task.children)


def unlanded_below(attempt: Attempt) -> list[Attempt]:
    """Return the attempts whose work is in this one's base, and that have not landed."""
    return [below for below in attempt.builds_on if not below.landed and below.state is not State.UNCHANGED]


def lost_below(attempt: Attempt) -> Attempt | None:
    """Return an attempt that this one builds on, and that will never land."""
    for below in unlanded_below(attempt):
        if below.state in FINAL or below.task.stop_reason:
            return below
    return None


def stuck_below(attempt: Attempt) -> Unavailable | None:
    """Return the error that pauses this attempt, if one that it builds on waits for the user."""
    stuck = next(filter(_is_stuck, unlanded_below(attempt)), None)
    if stuck is None:
        return None
    reason = f"it builds on the work of {stuck.task.id}, which cannot land yet"
    return Unavailable(reason, lambda: not _is_stuck(stuck), cause=Cause.BLOCKED)


def refusal_for_lost(below: Attempt) -> Refusal:
    """Return the refusal of work that builds on an attempt which did not land."""
    summary = f"it builds on work of {below.task.id} that did not land"
    return Refusal(State.CONFLICT, summary, again=Again.RESTACK, cause=Cause.CONFLICT)


async def wait_until_decided(journal: Journal, attempt: Attempt) -> None:
    """Wait until all that the attempt builds on has landed, or some of it is lost or stuck."""
    await journal.until(lambda: not unlanded_below(attempt) or lost_below(attempt) or stuck_below(attempt))


async def wait_for_work_below(journal: Journal, attempt: Attempt) -> Refusal | None:
    """Wait until all that the attempt builds on has landed. Return its refusal if some of that does not."""
    if not unlanded_below(attempt):
        return None
    await wait_until_decided(journal, attempt)
    if lost := lost_below(attempt):
        return refusal_for_lost(lost)
    if outage := stuck_below(attempt):
        raise outage
    return None


def with_parents(repo: Repository, commit: str, parents: list[str], message: str) -> str:
    """Return a commit with the files of `commit`, and another history."""
    return repo.commit(repo.tree(commit), parents, message)


def twin_in_repairs(repo: Repository, attempt: Attempt, merge: str) -> str | None:
    """Return a commit like the attempt's `merge` on which a repair was built, as there may be after a resume.

    The repair brings that commit along, so the history would show the task's merge twice unless it is used again.
    """
    form = ("--no-commit-header", "--format=%H %T %P")
    _, content = repo.git("rev-list", *form, "--max-count=1", merge).text.split(" ", 1)
    for repair in attempt.built_upon_by:
        reach = f"--max-count={len(repair.builds_on)}"
        for row in repo.git("rev-list", *form, "--first-parent", reach, repair.base, check=False).text.splitlines():
            commit, its_content = row.split(" ", 1)
            if its_content == content:
                return commit
    return None


def _is_stuck(attempt: Attempt) -> bool:
    return attempt.stalled is not None or attempt.state is State.REVIEW
