"""The commit at which an attempt starts, and what its agent is told about the attempt before."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from trio.to_thread import run_sync

from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, NOT_LANDED, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge import generated
from ramet.supervisor.merge.commit_messages import repair_message
from ramet.supervisor.merge.drafts import Draft, draft_at
from ramet.supervisor.merge.drivers import Drivers, Sides
from ramet.supervisor.merge.queueing.queues import Queues
from ramet.supervisor.merge.relocking import LockFiles
from ramet.supervisor.merge.restacking import unlanded_below, with_parents
from ramet.supervisor.merge.unstacking import commit_without_work_below
from ramet.supervisor.scheduling.conflict_brief import describe_conflicts
from ramet.supervisor.scheduling.goals import round_brief
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.installs import Installs

_APPROVED = (
    "The user has approved your plan. Its tasks now run as your children, and your checkout is writable. Call "
    "subagent_wait, then test the combined work and do what is left."
)
_UNCHECKED = (
    "The work of {names} counts as merged here, but it is still being checked. If a test fails because of that work "
    "and not because of yours, leave it as it is."
)
LOCK_RESET = (
    "Your {names} conflicted, and is now the others' version. Ramet makes it again from the manifests when you have "
    "finished, so a version that you need must be asked for in a manifest."
)
_LOST = (
    "Your earlier changes are lost, through no fault of yours: the user's git pruned them. Your files now hold only "
    "what others have merged. Do the whole task again."
)
_AS_IT_STANDS = "Your files now hold the result as it stands. Background processes and files that git ignores are gone."
_TAKEN_BACK = "The user took back your latest work, so your files no longer hold it."


@dataclass(frozen=True)
class Start:
    """Where an attempt begins."""

    base: str  # the line's commit that it builds on
    commit: str  # what its worktree is filled with
    brief: str | None = None  # what its agent is told about the attempt before
    own_side: str | None = None  # the agent's work, if `commit` merges `base` into it and has conflict markers
    builds_on: tuple[int, ...] = ()  # the attempts in `base` that have not landed yet


async def next_start(
    journal: Journal, repo: Repository, drivers: Drivers, installs: Installs, queues: Queues, task: Task, lane: int
) -> Start:
    """Return the start of the lane's next attempt."""
    session = journal.state
    previous = task.latest.get(lane)
    tip = session.lines[task.line].tip if task.line in session.lines else session.start.base
    if previous is None:
        return await _first_start(session, repo, task, tip)
    below: tuple[int, ...] = ()
    if previous.tending:
        tip = previous.base  # its pull request builds on that, and not on the session's base
    elif previous.again in (Again.MERGE, Again.RESTACK) and previous.state is State.CONFLICT:
        tip, below = await queues.start_for_repair(previous)
    if task.spec.command and task.spec.until and task.last_landed and session.settings.pr_each and task.line == e.ROOT:
        return Start(task.last_landed.base, task.last_landed.tip)  # no line holds its earlier rounds
    if task.spec.command:
        # A command starts afresh: where it was if it was only cut short, and otherwise on all that has been merged.
        if previous.again in (Again.CRASH, Again.RESTART):
            return Start(previous.base, previous.base)
        return Start(tip, tip, builds_on=below)
    if previous.taken_back:
        standing = previous.last_standing
        if standing is None or not standing.has_unlanded_work:
            return Start(tip, tip, _brief_after_take_back(previous))
        previous = await run_sync(_as_never_merged, session, repo, standing, tip)
    if previous.lost:
        return Start(tip, tip, _LOST, builds_on=below)
    if previous.again is Again.PLAN:
        return Start(previous.base, previous.tip, _APPROVED)
    if previous.again is Again.ANSWER:
        brief = f"Reply again, in full, because {previous.reason}"
        draft = await run_sync(_draft_left_by, repo, previous)
        return Start(previous.base, previous.tip, brief, draft.ours if draft else None)
    if previous.again in (Again.FIX, Again.REVISE) or (previous.again is Again.GOAL and tip == previous.base):
        return await run_sync(_where_it_was, session, repo, previous)
    lock_files = await LockFiles.find(repo, installs, session, previous, tip)
    if any(attempt.number not in below for attempt in unlanded_below(previous)):
        start = await _without_work_below(journal, repo, drivers, lock_files, previous, tip)
    else:
        start = await _on_the_tip(journal, repo, drivers, lock_files, previous, tip)
    if about_round := round_brief(session, previous):
        start = replace(start, brief=f"{about_round}\n\n{start.brief}")
    if lock_files.taken_from_top:
        start = replace(start, brief=f"{start.brief}\n\n{LOCK_RESET.format(names=listing(lock_files.taken_from_top))}")
    if not below:
        return start
    names = listing([session.attempts[number].task.id for number in below], 8)
    return replace(start, brief=f"{start.brief}\n\n{_UNCHECKED.format(names=names)}", builds_on=below)


async def _first_start(session: Session, repo: Repository, task: Task, tip: str) -> Start:
    if users_commit := task.added.sync:
        common_ancestor = await run_sync(repo.git, "merge-base", users_commit, tip)
        return Start(common_ancestor.text, users_commit)
    # Independent top-level tasks all start from the base, so what one sees does not depend on when it gets a slot.
    if task.added.line == e.ROOT and not task.spec.needs and not task.added.on_tip:
        return Start(session.start.base, session.start.base)
    return Start(tip, tip)


def _brief_after_take_back(previous: Attempt) -> str | None:
    """Return what the agent is told of its files. A lead hears of an undo in a message, and of a rewind not at all."""
    if previous.end_of_conversation is None:
        return None
    return _AS_IT_STANDS if previous.task.lead else f"{_TAKEN_BACK} {_AS_IT_STANDS}"


def _as_never_merged(session: Session, repo: Repository, attempt: Attempt, tip: str) -> Attempt:
    """Return the attempt with its work in a commit that `tip` does not have in its history.

    Its work may have landed with a later turn, and have been reverted with that. A merge would then leave it out.
    """
    if attempt.lost or not repo.is_ancestor(attempt.tip, tip):
        return attempt
    commit = with_parents(repo, attempt.tip, [attempt.base], repair_message(session, attempt))
    return replace(attempt, commit=commit, own_side=None)


def _where_it_was(session: Session, repo: Repository, previous: Attempt) -> Start:
    """Start from the agent's files as they were. A merge that it left unfinished is in progress again."""
    draft = _draft_left_by(repo, previous)
    if draft is None:
        brief = _brief(previous, "Your files are as you left them. Mend that, then finish again.")
        return Start(previous.base, previous.tip, brief)
    conflicts = describe_conflicts(repo, session, previous.task, draft, ())
    return Start(
        previous.base, previous.tip, _brief(previous, "Your files are as you left them.", conflicts), draft.ours
    )


async def _on_the_tip(
    journal: Journal, repo: Repository, drivers: Drivers, lock_files: LockFiles, previous: Attempt, tip: str
) -> Start:
    """Start from the agent's work combined with `tip`. If they conflict, the agent finds a merge in progress."""
    session = journal.state
    source = await run_sync(_last_with_own_work, repo, previous)
    message = repair_message(session, previous)
    resolve_generated = _resolver(repo, session, lock_files, tip)
    combined = await drivers.combine(source.tip, tip, Sides.of(source, tip), message, resolve_generated)
    for notice in combined.notices:
        journal.append(e.Noticed(notice))
    commit = await run_sync(_without_earlier_draft, repo, source, combined.commit, tip, message)

    opening = "Your files now hold your work together with all that others have merged."
    if previous.dropped:
        opening = "Your files now hold the result as it stands."
    parts = [opening, *combined.notices]
    if draft := await run_sync(draft_at, repo, commit, tip):
        conflicts = await run_sync(describe_conflicts, repo, session, previous.task, draft, combined.conflicts)
        return Start(tip, commit, _brief(previous, " ".join(parts), conflicts), draft.ours)
    if combined.conflicts:
        parts.append(f"Resolve the conflicts in {listing(combined.conflicts, 50)}.")
    if previous.state in NOT_LANDED or combined.conflicts:
        parts.append("Make the whole work without undoing what the others did, verify it, then finish again.")
    return Start(tip, commit, _brief(previous, " ".join(parts)))


async def _without_work_below(
    journal: Journal, repo: Repository, drivers: Drivers, lock_files: LockFiles, previous: Attempt, tip: str
) -> Start:
    """Start from the agent's own changes on `tip`, without the unlanded work that they were built on.

    An ordinary merge would keep that work. So the other side is a commit that turns the old base into `tip`.
    """
    session = journal.state
    message = repair_message(session, previous)
    files = tip
    conflicting: list[str] = []
    for piece in await run_sync(_pieces_of_own_work, repo, previous, tip):
        other_side = await run_sync(with_parents, repo, files, [piece.base], message)
        resolve_generated = _resolver(repo, session, lock_files, other_side)
        combined = await drivers.combine(piece.tip, other_side, Sides.of(piece, other_side), message, resolve_generated)
        files = combined.commit
        conflicting += [path for path in combined.conflicts if path not in conflicting]
    commit = await run_sync(commit_without_work_below, repo, previous, files, tip, message)

    gone = listing([attempt.task.id for attempt in unlanded_below(previous) if attempt.state in FINAL])
    parts = ["Your files now hold your own changes on top of all that others have merged."]
    if gone:
        parts.append(f"The work of {gone} was taken out. Keep nothing of it, and make yours stand without it.")
    if draft := await run_sync(draft_at, repo, commit, tip):
        conflicts = await run_sync(describe_conflicts, repo, session, previous.task, draft, tuple(conflicting))
        return Start(tip, commit, _brief(previous, " ".join(parts), conflicts), draft.ours)
    if conflicting:
        parts.append(f"Resolve the conflicts in {listing(conflicting, 50)}.")
    parts.append("Verify it, then finish again.")
    return Start(tip, commit, _brief(previous, " ".join(parts)))


def _resolver(repo: Repository, session: Session, lock_files: LockFiles, other_side: str) -> Callable[[Merged], Merged]:
    """Return a function that takes the other side's version of the conflicting files that are made again anyway."""
    resolve_generated = generated.conflict_resolver(repo, session.settings.generated, other_side)
    return lambda merged: lock_files.resolve(resolve_generated(merged))


def _pieces_of_own_work(repo: Repository, previous: Attempt, tip: str) -> list[Attempt]:
    """Return the attempts whose changes, each from its own base, add up to the lane's work that `tip` lacks.

    The last attempt's base may hold some of it: work that landed, and that `resume --check` then took back.
    """
    taken_back = {
        attempt.tip: attempt
        for attempt in previous.chain
        if attempt.state is State.MERGED
        and repo.is_ancestor(attempt.tip, previous.base)
        and not repo.is_ancestor(attempt.tip, tip)
    }
    return [*taken_back.values(), previous]


def _draft_left_by(repo: Repository, attempt: Attempt) -> Draft | None:
    """Return the attempt's saved work as a draft, if it is a repair that has not resolved all of its conflicts."""
    return draft_at(repo, attempt.tip, attempt.base) if attempt.own_side else None


def _last_with_own_work(repo: Repository, attempt: Attempt) -> Attempt:
    """Pass over repairs that never touched their conflicts. To merge their markers would only put more around them."""
    while attempt.own_side and attempt.tip == attempt.start and attempt.previous and not attempt.previous.lost:
        if not set(unlanded_below(attempt.previous)).issubset(attempt.builds_on):
            break  # the earlier attempt holds work that has been taken out of this one
        attempt = attempt.previous
    return attempt


def _without_earlier_draft(repo: Repository, source: Attempt, commit: str, tip: str, message: str) -> str:
    """Return `commit`, which merges `tip` into the work of `source`, with no half-resolved merge in its history."""
    draft = _draft_left_by(repo, source)
    if draft is None or commit == draft.commit or not repo.is_ancestor(draft.theirs, tip):
        return commit
    return repo.commit(repo.tree(commit), [draft.ours, tip], message)


def _brief(previous: Attempt, advice: str, conflicts: str = "") -> str:
    """Return what became of the last attempt, if it did not land, followed by the advice."""
    paragraphs = []
    if previous.state is State.FAILED:
        paragraphs.append(f"You were stopped, because {previous.reason}")
    elif previous.state in NOT_LANDED:
        paragraphs.append(f"Your work was not merged, because {previous.reason}")
    paragraphs.append(f"{advice} Background processes and files that git ignores are gone.")
    if conflicts:
        paragraphs.append(conflicts)
    return "\n\n".join(paragraphs)
