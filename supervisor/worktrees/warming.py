"""The warm layer: what the base's check left in the folders of `caches`, and in the package and compiler caches."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ramet.supervisor.worktrees.layer_store import LayerStore
from ramet.supervisor.worktrees.layers import Layer
from ramet.supervisor.worktrees.workspace import WorkspaceOptions

_NAME = "warm"


class WarmLayer:
    """Gives new workspaces the session's warm layer."""

    def __init__(self, store: LayerStore) -> None:
        self._store = store

    @asynccontextmanager
    async def layers(self, options: WorkspaceOptions, commit: str) -> AsyncIterator[tuple[Layer, ...]]:
        """Give the lowest layers of a new workspace on `commit`. They are kept for as long as this is entered."""
        with self._store.holding(_NAME):
            layer = self._store.get(_NAME)
            yield (layer,) if layer else ()
