"""The gate for work that changes what a tree depends on.

The work is locked and installed by itself, before any check. So whatever goes wrong is known to be this task's, and
the others go on.
"""

from trio.to_thread import run_sync

from ramet.supervisor.dependencies.names import chooses_tool_versions, lists_dependencies
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.errors import Cause
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.commit_messages import relock_message
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.relocking import is_checked
from ramet.supervisor.scheduling.board import StatusBoard
from ramet.supervisor.scheduling.saving import WorkSaver
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.installs import Installs


class DependencyGate:
    """Brings the work's lock files up to date, and refuses it if its dependencies do not install."""

    def __init__(
        self, journal: Journal, repo: Repository, installs: Installs, saver: WorkSaver, board: StatusBoard
    ) -> None:
        self._journal = journal
        self._session = journal.state
        self._repo = repo
        self._installs = installs
        self._saver = saver
        self._board = board

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        """Raise `CannotInstall` if this machine cannot tell."""
        if not self._installs.enabled or not is_checked(self._session, attempt.task) or attempt.tip == attempt.base:
            return None
        changed_files = await run_sync(self._repo.changed_files, attempt.base, attempt.tip)
        await self._tell_of_files_left_out(attempt, changed_files)
        await self._tell_of_tool_versions(attempt, changed_files)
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

    async def _tell_of_files_left_out(self, attempt: Attempt, changed_files: list[str]) -> None:
        """Say so if the work changes a list of dependencies that belongs to no project, and so is not installed."""
        lists = [path for path in changed_files if lists_dependencies(path)]
        if not lists:
            return
        projects = [*await self._installs.declared(attempt.base), *await self._installs.declared(attempt.tip)]
        if left_out := [path for path in lists if not any(path in project.files for project in projects)]:
            self._tell_once(
                f"{attempt.task.id} changes {one_line(listing(left_out), 300)}, which Ramet does not install. "
                "If the check depends on that, set `install` to a command that does."
            )

    async def _tell_of_tool_versions(self, attempt: Attempt, changed_files: list[str]) -> None:
        """Say so if the work asks for another Node, Python or the like, since its check may run on the user's."""
        files = [path for path in changed_files if chooses_tool_versions(path)]
        if not files:
            return
        # uv makes its environment with the Python that the tree asks for.
        of_uv = [project for project in await self._installs.declared(attempt.tip) if project.tool == "uv"]
        if unheeded := [path for path in files if not any(path in project.files for project in of_uv)]:
            self._tell_once(
                f"{attempt.task.id} changes {one_line(listing(unheeded), 300)}, but Ramet does not switch versions of "
                "tools. The check may run on the versions that you use now, so test the result with the new ones."
            )

    def _tell_once(self, notice: str) -> None:
        if notice not in self._session.notices:
            self._journal.append(e.Noticed(notice))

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
