"""A workspace on a node."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.cluster.nodes import Cluster, Node
from ramet.supervisor.files import as_file
from ramet.supervisor.worktrees.channel import Channel, NodeLost
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.local import SetupFailed, SetupLog, Workspace
from ramet.supervisor.worktrees.resources import WorkspaceFactory
from ramet.supervisor.worktrees.snapshots import admit

R = TypeVar("R", bound=m.Reply)


class _Worker:
    """In the place of a `Channel`. A worker that is killed for a limit says so in answer to the next request."""

    def __init__(self, node: Node, name: str) -> None:
        self.on_touched: Callable[[list[str]], None] = lambda _: None
        self.denials: list[Denial] = []
        self._node = node
        self._name = name

    async def ask(
        self,
        request: m.Request,
        answer: type[R],
        *,
        within: float = float("inf"),
        meanwhile: Callable[[m.Reply], None] = lambda _: None,
    ) -> R:
        def heard(note: m.Reply) -> None:
            if isinstance(note, m.Touched):
                self.on_touched(note.paths)
            else:
                meanwhile(note)

        reply, self.denials = await self._node.peer.call("ask", self._name, request, answer, within, meanwhile=heard)
        return cast(R, reply)

    async def interrupt(self) -> None:
        with suppress(NodeLost):
            await self._node.peer.call("interrupt", self._name)


class Remote(Workspace):
    """Once its node is lost, its files are taken to be as they were at the last `safeguard`."""

    def __init__(self, factory: WorkspaceFactory, name: str, cluster: Cluster) -> None:
        super().__init__(factory, name)
        self._cluster = cluster
        self._key = name
        self._node: Node | None = None
        self._room: trio.SocketStream | None = None
        self._proxy: _Worker | None = None
        self._paths: tuple[Path, Path] | None = None
        self._latest: tuple[str, m.Saved] | None = None  # and the commit that it builds on

    @property
    def exists(self) -> bool:
        return self._node is not None

    @property
    def filled(self) -> bool:
        return self._paths is not None

    @property
    def worker(self) -> Channel:
        assert self._proxy
        return cast(Channel, self._proxy)

    @property
    def root(self) -> Path:
        assert self._paths
        return self._paths[0]

    @property
    def temp(self) -> Path:
        assert self._paths
        return self._paths[1]

    async def create(self, commit: str, temp_files: Mapping[str, bytes] = {}, log: SetupLog | None = None) -> None:
        await self.destroy()
        self.lacking = "room on the cluster"
        try:
            self._node, self._room = await self._cluster.place()
        finally:
            self.lacking = None
        self.node, self._node.setup_logs[self._key] = self._node.name, log
        await self.on_placed(self._node.name)
        await self._node.provide(commit)
        root, temp, failure = await self._call("create", commit, dict(temp_files), self.granted, self.read_only)
        self._paths, self._proxy = (Path(root), Path(temp)), _Worker(self._node, self._key)
        if failure:
            raise SetupFailed(failure)

    def denials(self, failure: str) -> list[Denial]:
        return self._proxy.denials if self._proxy else []

    async def reenter(self) -> bool:
        with suppress(NodeLost):
            return self.filled and bool(await self._call("reenter", self.granted))
        return False

    async def stop(self) -> None:
        with trio.CancelScope(shield=True), suppress(NodeLost):
            await self._call("stop")

    def rest(self) -> None:
        if self._room:
            self._room.socket.close()
        self._room = None

    async def safeguard(self, request: m.Snapshot) -> str | None:
        saved = await self._fetch(request, aside=False)
        self._latest = (request.base, saved) if saved else None
        return saved and saved.commit

    async def snapshot(self, request: m.Snapshot) -> m.Saved:
        try:
            saved = await self._fetch(request, aside=False)
        except NodeLost:
            return (
                self._latest[1] if self._latest and self._latest[0] == request.base else m.Saved(request.base, {}, None)
            )
        assert saved
        return saved

    async def peek(self, request: m.Snapshot) -> m.Saved | None:
        with suppress(NodeLost):
            return await self._fetch(request, aside=True) if self.filled else None
        return None

    async def sync(self, saved: str, commit: str) -> None:
        assert self._node
        await self._node.provide(commit)
        await self._call("sync", saved, commit)

    async def destroy(self) -> None:
        if self._node:
            with trio.CancelScope(shield=True), suppress(NodeLost):
                await self._call("destroy")
            self._node.setup_logs.pop(self._key, None)
        self._node = self._paths = self._latest = None
        self.rest()

    def keep(self) -> Path:
        """A node keeps nothing past the session, so what counts is what was last saved."""
        self.rest()
        return Path(f"{self.node}:{self.root}")

    async def _fetch(self, request: m.Snapshot, *, aside: bool) -> m.Saved | None:
        found = await self._call("snapshot", request, aside)
        if found and found[1]:
            with as_file(found[1]) as pack:
                await run_sync(admit, self._factory, pack, found[0], request.base)
        return cast(m.Saved, found[0]) if found else None

    async def _call(self, name: str, *args: object) -> Any:
        if self._node is None:
            raise NodeLost("its worktree is gone")
        return await self._node.peer.call(name, self._key, *args)
