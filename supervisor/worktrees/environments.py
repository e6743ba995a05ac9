"""Choosing the layers of each new workspace, and making those that are missing."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.install_verdicts import failing_without_the_work, subject
from ramet.supervisor.worktrees.installs import Installs
from ramet.supervisor.worktrees.layers import Environment, Layer
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import Installing, WorkspaceOptions


class Environments:
    """The environments of one session on one machine."""

    def __init__(self, resources: WorkspaceResources, installs: Installs) -> None:
        self._resources = resources
        self._installs = installs

    @asynccontextmanager
    async def for_commit(self, options: WorkspaceOptions, commit: str) -> AsyncIterator[Environment]:
        """Give the environment for a workspace on `commit`. Its layers are kept for as long as this is entered."""
        async with AsyncExitStack() as stack:
            layers: list[Layer] = []
            for project in await self._to_install(options, commit):
                options.on_installing()
                stack.enter_context(self._installs.holding(project))
                if layer := await self._layer_of(project, commit, options):
                    layers.append(layer)
            warm = await stack.enter_async_context(self._resources.warm.layers(options, commit, layers))
            omitted = () if options.installing is Installing.NEVER else await self._installs.withdrawn(commit)
            yield Environment(layers=(*warm, *layers), omitted=omitted)

    async def _to_install(self, options: WorkspaceOptions, commit: str) -> list[Project]:
        if options.installing is Installing.NEVER:
            return []
        if options.installing is Installing.AFRESH:
            return [project for project in await self._installs.declared(commit) if project.steps]
        return await self._installs.needed(commit)

    async def _layer_of(self, project: Project, commit: str, options: WorkspaceOptions) -> Layer | None:
        try:
            return await self._installs.install(project, commit)
        except (InstallFailed, CannotInstall) as error:
            if options.installing is Installing.IF_POSSIBLE:
                verb = "do not install" if isinstance(error, InstallFailed) else "cannot be installed here"
                options.on_not_installed(f"{subject(project)} {verb}")
                return None
            if isinstance(error, InstallFailed) and commit == self._resources.base:
                raise failing_without_the_work(project, commit, error) from None
            raise
