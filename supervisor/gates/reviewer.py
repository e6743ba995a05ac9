"""The reviewer's gate. It reads an agent's work once, and if it fails, the work goes on without it."""

from trio.to_thread import run_sync

from ramet.supervisor.agents.observers.roles import verdict
from ramet.supervisor.errors import Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import clipped, one_line

_DIFF_ROOM = 60_000


async def second_opinion(services: Services, attempt: Attempt) -> Refusal | None:
    if not _is_due(services, attempt) or not await run_sync(
        services.workspaces.repo.changed_files, attempt.base, attempt.tip
    ):
        return None
    review = next((one for one in _reviews(attempt) if one.state is not State.PAUSED), None)
    try:
        if review is None:
            diff = await run_sync(shown_diff, services.workspaces.repo, attempt.base, attempt.tip)
            report = clipped(attempt.result or "", 4000)
            text = f"# The objective\n{objective_of(attempt)}\n\n# Its report\n{report}\n\n{diff}"
            review = await services.observers.consult(e.ObserverAsked(0, "reviewer", attempt.number, attempt.tip, text))
        approved, trouble = verdict(review.answer or "", "APPROVE", "REVISE"), review.reason or "it gave no verdict"
    except Unavailable as error:
        approved, trouble = None, str(error)
    if approved is None:
        notice = f"The work of {attempt.task.id} goes on without the reviewer: {one_line(trouble, 300)}"
        if notice not in services.journal.state.notices:
            services.journal.append(e.Noticed(notice))
    if review and approved is False:
        return Refusal(
            State.REJECTED, f"the reviewer sent it back:\n{clipped(review.answer or '', 4000)}", again=Again.REVISE
        )
    return None


def objective_of(attempt: Attempt) -> str:
    """With the messages that have changed it since."""
    later = (f"Later, from its {one.sender}: {one.text}" for one in attempt.task.messages if one.sender != "ramet")
    return clipped("\n\n".join([attempt.task.spec.objective, *later]))


def shown_diff(repo: Repository, old: str, new: str) -> str:
    text = repo.git("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--stat=200", "--patch", old, new).out
    cut = f"\n[The diff is cut here. For the rest: git diff {old} {new} -- PATH]" * (len(text) > _DIFF_ROOM)
    shown = text[:_DIFF_ROOM].decode(errors="replace") or "(empty)"
    return f"# The diff, whose result is your working directory\n{shown}{cut}"


def _is_due(services: Services, attempt: Attempt) -> bool:
    task = attempt.task
    audited = task.lead and services.journal.state.goal_open
    if not task.spec.prompt or task.added.sync or audited or attempt.approved or not services.observers.on:
        return False
    return not any(map(_reviews, attempt.round[:-1]))


def _reviews(attempt: Attempt) -> list[Attempt]:
    return [one for one in attempt.consulted if one.task.observer == "reviewer"]
