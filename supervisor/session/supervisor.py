"""Becoming a session's supervisor: proving the sandbox, taking the lock, and opening the log.

Starting is resuming. A new session only has its first record written here, and from then on `lifecycle.py` treats it
like a stored one.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module

import trio
from trio.to_thread import run_sync

from ramet.supervisor.concurrency import background
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import sessions_of
from ramet.supervisor.loading import loading_code
from ramet.supervisor.log import events as e
from ramet.supervisor.log.diagnostics import current_session
from ramet.supervisor.log.fingerprints import remember_secrets
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.merge.saved_refs import SavedRefs
from ramet.supervisor.scheduling.admission import raise_descriptor_limit
from ramet.supervisor.scheduling.clock import WakingClock
from ramet.supervisor.session.instructions import Instructions
from ramet.supervisor.session.moving import follow_repository
from ramet.supervisor.session.prepare import Plan
from ramet.supervisor.session.server import listening
from ramet.supervisor.session.signals import receiving_signals
from ramet.supervisor.settings.load import with_current_restrictions
from ramet.supervisor.views.presenter import Presenter
from ramet.supervisor.worktrees.preflight import prove_sandbox
from ramet.supervisor.worktrees.resources import require_overlays

__all__ = ["Instructions", "reopen", "start"]


def start(repo: Repository, plan: Plan, presenter: Presenter, lifeline: int | None = None) -> Session:
    """Run a new session until it stops."""
    folder = SessionFolder(sessions_of(repo.common) / plan.start.session)
    instructions = Instructions(plan.notices, lifeline=lifeline)
    raise_descriptor_limit()
    return trio.run(_supervise, repo, folder, plan, lambda _: instructions, presenter, clock=WakingClock())


def reopen(
    repo: Repository, folder: SessionFolder, decide: Callable[[Session], Instructions], presenter: Presenter
) -> Session:
    """Run a stored session until it stops again. If `decide` raises, no task has changed."""
    raise_descriptor_limit()
    return trio.run(_supervise, repo, folder, None, decide, presenter, clock=WakingClock())


async def _supervise(
    repo: Repository,
    folder: SessionFolder,
    plan: Plan | None,
    decide: Callable[[Session], Instructions],
    presenter: Presenter,
) -> Session:
    first = plan.start if plan else None
    with ExitStack() as stack:
        signals = stack.enter_context(receiving_signals())
        # The proof is another process's work, so the session's parts are loaded meanwhile.
        async with background(_load_lifecycle):
            # A new session that can have no sandbox leaves nothing behind.
            backend = await prove_sandbox(first.settings) if first else None
        from ramet.supervisor.session.lifecycle import Lifecycle

        for path in (folder.path.parent, folder.path):
            path.mkdir(mode=0o700, exist_ok=True)
        stack.enter_context(folder.locked())
        listener = stack.enter_context(listening(folder.socket))
        stack.enter_context(repo.git.keeping_processes())
        current_session.set(folder)
        for blob in plan.blobs if plan else ():
            folder.blobs.put(blob)
        journal = stack.enter_context(_open_journal(folder, first))
        follow_repository(journal, repo, folder)
        if journal.state.stop:
            # What is decided depends on which work is still there. After a crash, recovery has to come first.
            with suppress(GitError):
                await SavedRefs(journal, repo, folder).restore()
        instructions = decide(journal.state)
        resumed = None if first else _resumption(repo, journal.state, instructions)
        if resumed:
            backend = await prove_sandbox(resumed.settings)
        assert backend
        require_overlays(backend, folder)
        remember_secrets(folder)
        if resumed:
            journal.append(resumed)
        lifecycle = Lifecycle(
            repo=repo,
            folder=folder,
            journal=journal,
            backend=backend,
            presenter=presenter,
            instructions=instructions,
            stored=first is None,
        )
        await lifecycle.run(listener, signals)
        return journal.state


async def _load_lifecycle() -> None:
    with loading_code():
        await run_sync(import_module, "ramet.supervisor.session.lifecycle")


@contextmanager
def _open_journal(folder: SessionFolder, first: e.SessionStarted | None) -> Iterator[Journal]:
    """Begin the log with `first`, or else fold the stored log and go on from its end."""
    reader = folder.reader()
    if first:
        with closing(Writer(reader)) as writer:
            yield Journal.start(writer, first)
    else:
        state = folder.read(reader)
        with closing(Writer(reader)) as writer:
            yield Journal(writer, state)


def _resumption(repo: Repository, state: Session, instructions: Instructions) -> e.SessionResumed:
    if instructions.resumed:
        return instructions.resumed
    if instructions.only is not None and instructions.runs_tasks and state.recheck_due:
        raise RametError(
            f"Session {state.id} was stopped while its check was being changed. "
            f"Run `ramet resume --session {state.id}` first."
        )
    if instructions.only:
        # These tasks may call a model, so today's restrictions apply to them.
        return e.SessionResumed(with_current_restrictions(state.settings, repo.root))
    return e.SessionResumed(state.settings)
