"""The supervisor's side of a cluster: its nodes, and room on them."""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import trio
from trio.to_thread import run_sync

from ramet.supervisor.cluster.rpc import Note, Peer
from ramet.supervisor.cluster.mirror import Likeness, pack_of
from ramet.supervisor.concurrency import first_error
from ramet.supervisor.errors import BadInput, NoSandbox, RametError, TaskFailure, Unavailable
from ramet.supervisor.git import filters
from ramet.supervisor.log import events as e
from ramet.supervisor.log.keys import KEY_VARIABLES
from ramet.supervisor.log.transcript import SetupExited, SetupStarted
from ramet.supervisor.streams import LineReader
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.resources import WorkspaceResources

_START_SECONDS = 120
_CLOSE_SECONDS = 3
_MAX_ANSWER_BYTES = 16 << 20
_RECENT = 8  # of the commits that a node has been sent, which are named as known when it is sent another


class Node:
    def __init__(
        self,
        name: str,
        stream: trio.SocketStream,
        resources: WorkspaceResources,
        record: Callable[[e.Event], Awaitable[None]],
    ) -> None:
        self.name = name
        self.stream = stream
        self.peer = Peer(stream, name, self._handle)
        self.setup_logs: dict[str, Callable[[SetupStarted | SetupExited], Awaitable[None]]] = {}
        self.commits: dict[str, None] = {resources.base: None}
        self.ended = trio.Event()
        self._resources = resources
        self._record = record
        self._sending = trio.Lock()

    async def serve(self) -> None:
        async with self.stream:
            await self.peer.run()
        self.ended.set()

    async def provide(self, commit: str) -> None:
        if commit not in self.commits:
            async with self._sending:
                if commit not in self.commits:
                    had = [self._resources.base, *list(self.commits)[-_RECENT:]]
                    await self.peer.call("take", await run_sync(pack_of, self._resources.repo, [commit], had))
                    self.commits[commit] = None

    async def _handle(self, name: str, args: tuple[Any, ...], _: Note) -> None:
        if name == "record":
            await self._record(args[0])
        elif log := self.setup_logs.get(args[0]):
            await log(args[1])


class Cluster:
    def __init__(
        self,
        resources: WorkspaceResources,
        record: Callable[[e.Event], Awaitable[None]],
        nursery: trio.Nursery,
        bridge: str,
    ) -> None:
        self._resources = resources
        self._record = record
        self._nursery = nursery
        self._bridge = bridge
        self._likeness = Likeness.of(resources)
        self._nodes: dict[str, Node] = {}
        self._joining: dict[str, trio.Event] = {}
        self.unfit: dict[str, str] = {}  # why, by id

    @property
    def working(self) -> list[Node]:
        return [node for node in self._nodes.values() if not node.peer.lost]

    async def place(self) -> tuple[Node, trio.SocketStream]:
        """Waits for room, which stays reserved until the stream is closed."""
        settings = self._resources.settings
        while True:
            lost = [key for key, node in self._nodes.items() if node.peer.lost]
            needs = {"CPU": settings.task_cpus, "memory": settings.task_memory}
            room, answer = await self._open(needs=needs, avoid=[*self.unfit, *lost])
            async with AsyncExitStack() as unless_taken:
                unless_taken.push_async_callback(trio.aclose_forcefully, room)
                if "node" not in answer:
                    raise Unavailable(f"the cluster cannot take it: {answer['error']}")
                await self.join(answer["node"], answer["name"])
                if (node := self._nodes.get(answer["node"])) and not node.peer.lost:
                    unless_taken.pop_all()
                    return node, room

    async def join(self, key: str, name: str) -> None:
        """Once for each node, in a task of its own, since whoever asks first may be cancelled."""
        if key not in self._joining:
            self._joining[key] = trio.Event()
            self._nursery.start_soon(self._join, key, name)
        await self._joining[key].wait()

    async def close(self) -> None:
        """Each host then removes what it made."""
        with trio.move_on_after(_CLOSE_SECONDS, shield=True):
            nodes = self.working
            for node in nodes:
                with suppress(trio.BrokenResourceError, trio.BusyResourceError, trio.ClosedResourceError):
                    await node.stream.send_eof()
            for node in nodes:
                await node.ended.wait()

    async def _join(self, key: str, name: str) -> None:
        try:
            stream, answer = await self._open(node=key)
            self._nursery.start_soon((node := Node(name, stream, self._resources, self._record)).serve)
            if "error" in answer:
                raise RametError(f"Ramet did not start there: {answer['error']}")
            had = await node.peer.call("probe", version("ramet"), self._likeness)
            pack = await run_sync(pack_of, self._resources.repo, self._likeness.tips, had)
            await self._record(e.NodeJoined(name, len(pack)))
            await node.peer.call("lay_out", pack)
            self._nodes[key] = node
        except (RametError, TaskFailure, OSError) as error:
            self.unfit[key] = f"The node {name} takes no child: {error}"
            await self._record(e.Noticed(self.unfit[key]))
        finally:
            self._joining[key].set()

    async def _open(self, **request: object) -> tuple[trio.SocketStream, dict[str, str]]:
        try:
            stream = await trio.open_unix_socket(self._bridge)
        except OSError:
            raise Unavailable("the connection to the cluster is lost") from None
        try:
            with suppress(trio.BrokenResourceError):
                await stream.send_all(json.dumps(request).encode() + b"\n")
                return stream, await _answer(stream)
            return stream, {"error": "the connection is lost"}
        except BaseException:
            await trio.aclose_forcefully(stream)
            raise


@asynccontextmanager
async def connected(
    resources: WorkspaceResources, record: Callable[[e.Event], Awaitable[None]]
) -> AsyncIterator[Cluster]:
    """Every node that is there has been probed by the time that this is entered."""
    await run_sync(_require_plain_repository, resources)
    address = resources.settings.cluster or ""
    env = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES} | {
        "RAY_USAGE_STATS_ENABLED": "0"
    }
    command = [sys.executable, "-P", "-m", "ramet.supervisor.cluster.bridge", address]
    with resources.session.private_file("cluster.log") as errors:
        pipe = subprocess.PIPE
        bridge = await trio.lowlevel.open_process(
            command, stdin=pipe, stdout=pipe, stderr=errors, env=env, start_new_session=True
        )
    assert bridge.stdin and bridge.stdout
    try:
        hello: dict[str, Any] = {"error": "it did not answer"}
        with trio.move_on_after(_START_SECONDS):
            hello = await _answer(bridge.stdout)
        if "error" in hello:
            raise BadInput(
                f"--cluster: cannot join {address}: {one_line(hello['error'], 400)}. `ray status` shows "
                "whether it is up."
            )
        async with trio.open_nursery() as nursery:
            cluster = await run_sync(Cluster, resources, record, nursery, hello["socket"])
            try:
                async with trio.open_nursery() as probes:
                    for key, name in hello["nodes"].items():
                        probes.start_soon(cluster.join, key, name)
                if hello["nodes"] and not cluster.working:
                    raise NoSandbox("\n".join(["No node of the cluster can take a child.", *cluster.unfit.values()]))
                yield cluster
            finally:
                await cluster.close()
                nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise first_error(group) from None
    finally:
        with trio.move_on_after(_CLOSE_SECONDS, shield=True):
            await bridge.stdin.aclose()
            await bridge.wait()
        bridge.kill()
        with trio.CancelScope(shield=True):
            await bridge.wait()


async def _answer(stream: trio.abc.ReceiveStream) -> dict[str, Any]:
    line = await LineReader(stream, _MAX_ANSWER_BYTES).read_line()
    if not line.endswith(b"\n"):
        return {"error": "Ray's driver ended; the session's cluster.log may say why"}
    return dict(json.loads(line))


def _require_plain_repository(resources: WorkspaceResources) -> None:
    """A node would see such files wrongly, and could save them wrongly."""
    repo = resources.repo
    active = filters.drivers(repo) - filters.skipped(repo, resources.settings.skip_filters)
    used = [
        f"the git filter {name}"
        for name in sorted(active)
        if repo.git("ls-files", f":(attr:filter={name})", check=False).out
    ]
    if reasons := ["submodules"] * bool(resources.contents.submodules) + used:
        raise BadInput(f"--cluster cannot be used on a repository with {' and '.join(reasons)}. Drop it.")
