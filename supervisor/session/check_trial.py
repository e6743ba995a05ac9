"""`doctor --run-check`: `setup` and the check on the base, in a workspace like that of a session's checks.

There is no session. The workspace lies in a folder of its own, which no listing of sessions finds and which is removed.
"""

import secrets
import time
from dataclasses import dataclass, replace
from functools import partial

import trio
from trio.to_thread import run_sync

from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.suites.running import SuiteRun, run_suite
from ramet.supervisor.session.signals import stopped_by_signals
from ramet.supervisor.session.trial_caches import NO_SEARCH, CacheSearch, find_caches
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.subset import require_usable_report
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.disk import remove_tree
from ramet.supervisor.worktrees.factory import WorkspaceFactory
from ramet.supervisor.worktrees.preflight import prove_sandbox
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import Installing, Workspace, WorkspaceOptions, running_sandbox


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What came of trying the check on the base."""

    base: str
    seconds: float  # of the check, or of all that came before it if it could not be run
    run: SuiteRun | None = None
    obstacle: TaskFailure | None = None  # why it could not be run, such as a `setup` that fails
    denials: tuple[Denial, ...] = ()
    known_failures: tuple[str, ...] = ()  # the tests that failed in a first run, and were left out of this one
    installs: tuple[e.InstallOutcome, ...] = ()  # if the last is not done, the check was not run
    caches: tuple[str, ...] = ()  # the folders that the search found, if the check passed


def try_check(
    repo: Repository, settings: Settings, base: str, *, install: bool = False, search: CacheSearch = NO_SEARCH
) -> Trial:
    """Run the check of `settings` on `base`. If known failures are allowed, a second run leaves those out.

    With `install`, the dependencies are installed first, even if the user's checkout declares the same.
    """
    require_usable_report(settings)
    afresh = install and settings.install != "none"
    options = WorkspaceOptions(installing=Installing.AFRESH if afresh else Installing.REQUIRED)
    return trio.run(stopped_by_signals, partial(_try_in_new_folder, repo, settings, base, options, search))


async def _try_in_new_folder(
    repo: Repository, settings: Settings, base: str, options: WorkspaceOptions, search: CacheSearch
) -> Trial:
    backend = await prove_sandbox(settings)
    folder = SessionFolder(ramet_home() / "trials" / secrets.token_hex(4))
    folder.path.mkdir(mode=0o700, parents=True)
    installs: list[e.InstallOutcome] = []

    async def record(event: e.Event) -> None:
        if isinstance(event, e.InstallFinished):
            installs.append(event.outcome)

    try:
        resources = await run_sync(WorkspaceResources, repo, backend, folder, settings, base, record)
        await run_sync(resources.prepare)
        workspaces = WorkspaceFactory(resources)
        async with resources.launcher.running():
            trial = await _run_once(workspaces.for_check(1, options), settings, base, search, skipped=())
            if trial.run and trial.run.failed and settings.known_failures == "allow":
                names = tuple(test.name for test in trial.run.failed)
                second = await _run_once(workspaces.for_check(2, options), settings, base, search, skipped=names)
                trial = replace(second, known_failures=names)
        return replace(trial, installs=tuple(installs))
    finally:
        remove_tree(folder.path)


async def _run_once(
    workspace: Workspace, settings: Settings, base: str, search: CacheSearch, skipped: tuple[str, ...]
) -> Trial:
    assert settings.check
    started = time.monotonic()
    try:
        await workspace.create(base)
        sandbox = running_sandbox(workspace)
        started = time.monotonic()
        run = await run_suite(sandbox, settings.check, {}, settings, skipped=skipped)
        denials = sandbox.denials(run.output if run.code else "")
        seconds = time.monotonic() - started
        caches = () if run.code else await find_caches(sandbox, settings, search)
        return Trial(base=base, seconds=seconds, run=run, denials=tuple(denials), caches=caches)
    except TaskFailure as failure:
        return Trial(base=base, seconds=time.monotonic() - started, obstacle=failure)
    finally:
        with trio.CancelScope(shield=True):
            await workspace.destroy()
