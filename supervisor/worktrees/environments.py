"""Choosing the layers of each new workspace, and making those that are missing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ramet.supervisor.worktrees.layers import Environment
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import WorkspaceOptions


class Environments:
    """The environments of one session on one machine."""

    def __init__(self, resources: WorkspaceResources) -> None:
        self._resources = resources

    @asynccontextmanager
    async def for_commit(self, options: WorkspaceOptions, commit: str) -> AsyncIterator[Environment]:
        """Give the environment for a workspace on `commit`. Its layers are kept for as long as this is entered."""
        async with self._resources.warm.layers(options, commit) as layers:
            yield Environment(layers=layers)
