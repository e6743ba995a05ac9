"""The commit at which an attempt starts, and what its agent is told about the attempt before."""

from dataclasses import dataclass

from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import NOT_LANDED, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge import generated
from ramet.supervisor.merge.commit_messages import repair_message
from ramet.supervisor.merge.drivers import Drivers, Sides
from ramet.supervisor.text import listing

_APPROVED = (
    "The user has approved your plan. Its tasks now run as your children, and your checkout is writable. Call "
    "subagent_wait, then test the combined work and do what is left."
)
_LOST = (
    "Your earlier changes are lost, through no fault of yours: the user's git pruned them. Your files now hold only "
    "what others have merged. Do the whole task again."
)


@dataclass(frozen=True)
class Start:
    """Where an attempt begins."""

    base: str  # the line's commit that it builds on
    commit: str  # what its worktree is filled with
    brief: str | None = None  # what its agent is told about the attempt before


async def next_start(journal: Journal, repo: Repository, drivers: Drivers, task: Task, lane: int) -> Start:
    """Return the start of the lane's next attempt."""
    session = journal.state
    previous = task.latest.get(lane)
    tip = session.lines[task.line].tip if task.line in session.lines else session.start.base
    if previous is None:
        return await _first_start(session, repo, task, tip)
    if task.spec.command:
        # A command starts afresh: where it was if it was only cut short, and otherwise on all that has been merged.
        base = previous.base if previous.again in (Again.CRASH, Again.RESTART) else tip
        return Start(base, base)
    if previous.lost:
        return Start(tip, tip, _LOST)
    if previous.again is Again.PLAN:
        return Start(previous.base, previous.tip, _APPROVED)
    if previous.again is Again.ANSWER:
        return Start(previous.base, previous.tip, f"Reply again, in full, because {previous.reason}")
    if previous.again in (Again.FIX, Again.REVISE) or (previous.again is Again.GOAL and tip == previous.base):
        brief = _brief(previous, "Your files are as you left them. Mend that, then finish again.")
        return Start(previous.base, previous.tip, brief)
    return await _on_the_tip(journal, repo, drivers, previous, tip)


async def _first_start(session: Session, repo: Repository, task: Task, tip: str) -> Start:
    if users_commit := task.added.sync:
        common_ancestor = await run_sync(repo.git, "merge-base", users_commit, tip)
        return Start(common_ancestor.text, users_commit)
    # Independent top-level tasks all start from the base, so what one sees does not depend on when it gets a slot.
    if task.added.line == e.ROOT and not task.spec.needs and not task.added.on_tip:
        return Start(session.start.base, session.start.base)
    return Start(tip, tip)


async def _on_the_tip(journal: Journal, repo: Repository, drivers: Drivers, previous: Attempt, tip: str) -> Start:
    """Start from the agent's work combined with the line, with markers where they conflict."""
    message = repair_message(journal.state, previous)
    resolve_generated = generated.conflict_resolver(repo, journal.state.settings.generated, tip)
    combined = await drivers.combine(previous.tip, tip, Sides.of(previous, tip), message, resolve_generated)
    for notice in combined.notices:
        journal.append(e.Noticed(notice))
    parts = ["Your files now hold your work together with all that others have merged.", *combined.notices]
    if combined.conflicts:
        parts.append(
            f"Resolve the conflicts in {listing(combined.conflicts, 50)}. Between markers, your side comes first and "
            "the merged side second. Keep the intent of both, and remove the markers."
        )
    if previous.state in NOT_LANDED or combined.conflicts:
        parts.append("Make the whole work without undoing what the others did, verify it, then finish again.")
    return Start(tip, combined.commit, _brief(previous, " ".join(parts)))


def _brief(previous: Attempt, advice: str) -> str:
    """Return what became of the last attempt, if it did not land, followed by the advice."""
    brief = f"{advice} Background processes and files that git ignores are gone."
    if previous.state is State.FAILED:
        return f"You were stopped, because {previous.reason}\n\n{brief}"
    if previous.state in NOT_LANDED:
        return f"Your work was not merged, because {previous.reason}\n\n{brief}"
    return brief
