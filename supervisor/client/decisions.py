"""Having a session carry out a decision, whether or not it is running."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ramet.supervisor.approvals import answers
from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.errors import RametError, Stopped
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.follow import follow
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.apply import Applied, apply_result, moved_head
from ramet.supervisor.session import supervisor
from ramet.supervisor.session.decide import decide
from ramet.supervisor.views.presenter import Presenter

_STOPPING_SECONDS = 60


def carry_out(repo: Repository, folder: SessionFolder, request: protocol.Decision) -> tuple[Session, list[Task]]:
    """Returns once the tasks concerned have come to rest. A session that is not running is run for them alone."""
    deadline = time.monotonic() + _STOPPING_SECONDS
    while folder.is_live() and time.monotonic() < deadline:
        try:
            return _follow(folder, call(folder, request))
        except NotRunning:
            time.sleep(0.05)
    names: list[str] = []

    def instructions(session: Session) -> supervisor.Instructions:
        events, names[:] = decide(session, repo, request)
        return supervisor.Instructions(events, only=names)

    # A decision that is wrong or has nothing to do is found before a supervisor starts.
    session = folder.read()
    if instructions(session).only:
        session = supervisor.reopen(repo, folder, instructions, Presenter.progress_only())
    return session, [*map(session.task, names)]


def give_answer(repo: Repository, folder: SessionFolder, decided: e.ApprovalDecided) -> list[int]:
    """Returns the approvals that it answers. A session that is not running acts on them when it is resumed."""
    numbers = answers.numbers(answers.answer(folder.read(), decided))
    with suppress(NotRunning):
        return list(call(folder, protocol.Answer(decided)))
    supervisor.reopen(
        repo, folder, lambda state: supervisor.Instructions(answers.answer(state, decided), ()), Presenter.silent()
    )
    return numbers


def bring_in(repo: Repository, folder: SessionFolder, commit: str) -> tuple[Session, list[Task]]:
    """Sync `commit`, after finishing any earlier sync that was interrupted."""
    while True:
        session, tasks = carry_out(repo, folder, protocol.Sync(commit))
        if all(task.added.sync == commit or not task.ending for task in tasks):
            return session, tasks


def sync_and_apply(repo: Repository, folder: SessionFolder, say: Callable[[str], object]) -> tuple[Session, Applied]:
    state = folder.read()
    if head := moved_head(repo, state):
        say("Your branch has moved, so it is synced into the result first.")
        state, synced = bring_in(repo, folder, head)
        for task in synced:
            if not task.ending:
                raise Stopped("Nothing was changed: the sync has not finished. Run `ramet apply` again.", state.exit)
            if task.state is not State.MERGED:
                raise RametError(
                    f"Nothing was changed: your branch could not be synced ({task.state}), because {task.reason}\n"
                    f"To finish by hand: git merge {state.start.branch}"
                )
    return state, apply_result(repo, state)


def _follow(folder: SessionFolder, names: Sequence[str]) -> tuple[Session, list[Task]]:
    for session, _ in follow(folder):
        tasks = [*map(session.task, names)]
        if all(task.ending or task.state is State.REVIEW for task in tasks):
            break
    return session, tasks
