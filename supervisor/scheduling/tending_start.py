"""Where a task begins when it goes on from a pull request, and what its agent is told of that."""

from dataclasses import replace

from trio.to_thread import run_sync

from ramet.supervisor.git.partial import fetch_changed_files
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.drafts import draft_at
from ramet.supervisor.merge.drivers import Drivers, Side, Sides
from ramet.supervisor.merge.relocking import LockFiles
from ramet.supervisor.scheduling.conflict_brief import describe_conflicts
from ramet.supervisor.scheduling.starts import LOCK_RESET, Start
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.installs import Installs

_FROM_EARLIER_RUN = (
    "This task has been done before, and its pull request is open. Do not do it again. Your files hold that work, "
    "with whatever people have pushed to it. Keep their changes. `git diff {base}` shows all of it."
)
_OTHERS_PUSHED = (
    "Someone else has pushed to your pull request. Your files now hold its branch as it stands. Keep their changes. "
    "Background processes and files that git ignores are gone."
)
_NOT_PUSHED = (
    "Your latest changes are not in these files, because {reason}\n`git diff {start} {tip}` shows them. Make them "
    "again, so that they fit."
)
_HOW_TO_END = (
    "Your last reply is posted on the pull request, for its reviewers to read. A commit message is needed only for "
    "what you change now."
)


def opens_tending(task: Task, lane: int) -> bool:
    """Return whether the lane's next attempt is the first since the task was set to tend its pull request."""
    previous = task.latest.get(lane)
    return task.tending is not None and (previous is None or previous.tending is not task.tending)


async def tending_start(
    journal: Journal, repo: Repository, drivers: Drivers, installs: Installs, task: Task, lane: int
) -> Start:
    """Return the start on the pull request's branch. It has no brief if there is nothing for an agent to do."""
    tending = task.tending
    assert tending
    if task.spec.command:
        return Start(tending.base, tending.base)
    start = await _with_the_base(journal, repo, drivers, installs, task, tending)
    previous = task.latest.get(lane)
    if previous is None and not start.brief and not tending.material:
        return start
    # The agent will want to compare its files with the base.
    await run_sync(fetch_changed_files, repo, tending.base, start.commit, abandon_on_cancel=True)
    paragraphs = [_opening(previous, tending), start.brief, tending.material]
    if tending.has_a_cause:
        paragraphs.append(_HOW_TO_END)
    return replace(start, brief="\n\n".join(filter(None, paragraphs)))


def _opening(previous: Attempt | None, tending: e.TendingPlanned) -> str:
    if previous is None:
        return _FROM_EARLIER_RUN.format(base=tending.base[:12])
    if not previous.has_unlanded_work:
        return _OTHERS_PUSHED
    start = previous.since_last_landing[0].start
    not_pushed = _NOT_PUSHED.format(reason=previous.reason, start=start[:12], tip=previous.tip[:12])
    return f"{_OTHERS_PUSHED}\n\n{not_pushed}"


async def _with_the_base(
    journal: Journal, repo: Repository, drivers: Drivers, installs: Installs, task: Task, tending: e.TendingPlanned
) -> Start:
    """Return the branch with the base merged in. The brief is about the conflicts, if any are left."""
    session = journal.state
    fork_point = (await run_sync(repo.git, "merge-base", tending.head, tending.base)).text
    if fork_point == tending.base:
        return Start(tending.base, tending.head)
    # The pull request stands for an attempt of an earlier session.
    opened = Attempt(
        number=0,
        task=task,
        lane=1,
        line=e.ROOT,
        previous=None,
        base=fork_point,
        start=tending.head,
        brief=None,
        started=0,
    )
    lock_files = await LockFiles.find(repo, installs, session, opened, tending.base)
    sides = Sides(ours=Side(tending.head, "the pull request"), theirs=Side(tending.base, tending.base_branch))
    message = f"Merge branch '{tending.base_branch}'\n\nRamet-Session: {session.id}\n"
    combined = await drivers.combine(tending.head, tending.base, sides, message, lock_files.resolve)
    # The gates compare the work with this commit, and no later commit of the attempt need hold it.
    await run_sync(repo.set_refs, {session.delivery_ref(combined.commit): combined.commit})
    for notice in combined.notices:
        journal.append(e.Noticed(notice))

    paragraphs = []
    draft = await run_sync(draft_at, repo, combined.commit, tending.base)
    if draft:
        paragraphs.append(f"It conflicts with {tending.base_branch}, which has moved on.")
        paragraphs.append(await run_sync(describe_conflicts, repo, session, task, draft, combined.conflicts))
    # A lock file that is made again may lose an upgrade that only it held, so an agent must look.
    if lock_files.taken_from_top:
        paragraphs.append(LOCK_RESET.format(names=listing(lock_files.taken_from_top)))
    return Start(tending.base, combined.commit, "\n\n".join(paragraphs) or None, draft.ours if draft else None)
