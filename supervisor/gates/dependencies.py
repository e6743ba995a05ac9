"""The gate for work that changes what a tree depends on.

The work is locked and installed by itself, before any check. So whatever goes wrong is known to be this task's, and
the others go on.
"""

from trio.to_thread import run_sync

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.errors import Cause
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.commit_messages import relock_message
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.relocking import is_checked
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.saving import WorkSaver
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.installs import Installs


class DependencyGate:
    """Brings the work's lock files up to date, and refuses it if its dependencies do not install."""

    def __init__(
        self, session: Session, repo: Repository, installs: Installs, saver: WorkSaver, board: StatusBoard
    ) -> None:
        self._session = session
        self._repo = repo
        self._installs = installs
        self._saver = saver
        self._board = board

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        """Raise `CannotInstall` if this machine cannot tell."""
        if not is_checked(self._session, attempt.task):
            return None
        changed = await self._installs.changed(attempt.base, attempt.tip)
        if not changed:
            return None
        with self._board.waiting(attempt.task, attempt.lane, "the install of its dependencies"):
            try:
                # The user's own commits are taken as they are.
                if attempt.tip != attempt.task.added.sync:
                    for project in changed:
                        await self._relock(attempt, project)
                # On a cluster, the node that runs the check installs for it.
                if not self._session.settings.cluster:
                    await self._install(attempt)
            except InstallFailed as failure:
                return Refusal(
                    State.REJECTED, failure.summary, evidence=failure.output, again=Again.FIX, cause=Cause.DEPENDENCIES
                )
        return None

    async def _relock(self, attempt: Attempt, project: Project) -> None:
        """Add a commit with the project's lock files, since a child without network can only edit the manifests."""
        try:
            tree = await self._installs.relock(project, attempt.tip)
        except InstallFailed:
            await self._installs.require_it_works_on(attempt.base, project, relock=True)
            raise
        except CannotInstall:
            # If the child has written a lock file itself, the install shows whether that fits.
            changed_files = await run_sync(self._repo.changed_files, attempt.base, attempt.tip)
            if set(project.lock_files).isdisjoint(changed_files):
                raise
            return
        if tree:
            message = relock_message(self._session, attempt, project.lock_files)
            await self._saver.keep(attempt, await run_sync(self._repo.commit, tree, [attempt.tip], message))

    async def _install(self, attempt: Attempt) -> None:
        changed = await self._installs.changed(attempt.base, attempt.tip)
        for project in await self._installs.needed(attempt.tip):
            if project not in changed:
                continue
            try:
                await self._installs.install(project, attempt.tip)
            except InstallFailed:
                await self._installs.require_it_works_on(attempt.base, project, relock=False)
                raise
