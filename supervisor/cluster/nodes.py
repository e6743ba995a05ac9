"""The supervisor's side of a cluster: its nodes, and room on them."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import trio
from trio.to_thread import run_sync

from ramet.supervisor.cluster.mirror import RepositoryDescription, make_pack
from ramet.supervisor.cluster.rpc import Notify, Peer
from ramet.supervisor.concurrency import first_error
from ramet.supervisor.errors import BadInput, Cause, NoSandbox, RametError, TaskFailure, Unavailable
from ramet.supervisor.git import filters
from ramet.supervisor.log import events as e
from ramet.supervisor.log.keys import KEY_VARIABLES
from ramet.supervisor.log.transcript import SetupExited, SetupStarted
from ramet.supervisor.streams import StreamReader
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.worktrees.resources import WorkspaceResources

_START_SECONDS = 120
_CLOSE_SECONDS = 3
_MAX_ANSWER_BYTES = 16 << 20
# When a node is sent a commit, the pack leaves out the history of this many that it was sent last.
_RECENT_COMMITS = 8


class Node:
    """The connection to the host process on one node."""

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
        self._commits: dict[str, None] = {resources.base: None}  # those that it has, oldest first
        self.ended = trio.Event()
        self._resources = resources
        self._record = record
        self._sending = trio.Lock()

    async def serve(self) -> None:
        """Carry calls in both directions until the host is gone."""
        async with self.stream:
            await self.peer.run()
        self.ended.set()

    async def send_commit(self, commit: str) -> None:
        """Make sure that the node has `commit`."""
        if commit in self._commits:
            return
        async with self._sending:
            if commit in self._commits:
                return
            recent = list(self._commits)[-_RECENT_COMMITS:]
            pack = await run_sync(make_pack, self._resources.repo, [commit], [self._resources.base, *recent])
            await self.peer.call("import_pack", pack)
            self._commits[commit] = None

    async def _handle(self, method: str, args: tuple[Any, ...], _: Notify) -> None:
        if method == "record":
            (event,) = args
            await self._record(event)
        elif method == "log_setup":
            workspace, entry = args
            if workspace in self.setup_logs:
                await self.setup_logs[workspace](entry)


class Cluster:
    """The nodes that a session has joined. It reaches them through the bridge's socket."""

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
        self._description = RepositoryDescription.of(resources)
        self._nodes: dict[str, Node] = {}
        self._joining: dict[str, trio.Event] = {}
        self.unfit: dict[str, str] = {}  # why each node takes no child, by its id

    @property
    def working(self) -> list[Node]:
        """The nodes that have been joined and not lost."""
        return [node for node in self._nodes.values() if not node.peer.lost]

    async def place(self) -> tuple[Node, trio.SocketStream]:
        """Wait for room on a node. Return the node, and a stream that keeps the room reserved until it is closed."""
        settings = self._resources.settings
        while True:
            lost = [key for key, node in self._nodes.items() if node.peer.lost]
            needs = {"CPU": settings.task_cpus, "memory": settings.task_memory}
            room, answer = await self._open(needs=needs, avoid=[*self.unfit, *lost])
            async with AsyncExitStack() as unless_taken:
                unless_taken.push_async_callback(trio.aclose_forcefully, room)
                if "node" not in answer:
                    raise Unavailable(f"the cluster cannot take it: {answer['error']}", cause=Cause.MACHINE)
                await self.join(answer["node"], answer["name"])
                node = self._nodes.get(answer["node"])
                if node and not node.peer.lost:
                    unless_taken.pop_all()
                    return node, room

    async def join(self, key: str, name: str) -> None:
        """Return once the node is ready, or has been found unfit."""
        # It is joined in a task of its own, since whoever asks first may be cancelled.
        if key not in self._joining:
            self._joining[key] = trio.Event()
            self._nursery.start_soon(self._join, key, name)
        await self._joining[key].wait()

    async def close(self) -> None:
        """End each host's input, and wait a little for it to remove what it made."""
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
            node = Node(name, stream, self._resources, self._record)
            self._nursery.start_soon(node.serve)
            if "error" in answer:
                raise RametError(f"Ramet did not start there: {answer['error']}")
            had = await node.peer.call("probe", version("ramet"), pickle.dumps(self._description))
            pack = await run_sync(make_pack, self._resources.repo, self._description.tips, had)
            await self._record(e.NodeJoined(name, len(pack)))
            await node.peer.call("prepare", pack)
            self._nodes[key] = node
        except (RametError, TaskFailure, OSError) as error:
            self.unfit[key] = f"The node {name} takes no child: {error}"
            await self._record(e.Noticed(self.unfit[key]))
        finally:
            self._joining[key].set()

    async def _open(self, **request: object) -> tuple[trio.SocketStream, dict[str, str]]:
        """Send the bridge a request on a new connection, and return that with the answer."""
        try:
            stream = await trio.open_unix_socket(self._bridge)
        except OSError:
            raise Unavailable("the connection to the cluster is lost", cause=Cause.MACHINE) from None
        try:
            with suppress(trio.BrokenResourceError):
                await stream.send_all(json.dumps(request).encode() + b"\n")
                return stream, await _read_answer(stream)
            return stream, {"error": "the connection is lost"}
        except BaseException:
            await trio.aclose_forcefully(stream)
            raise


@asynccontextmanager
async def connected(
    resources: WorkspaceResources, record: Callable[[e.Event], Awaitable[None]]
) -> AsyncIterator[Cluster]:
    """Join the cluster that the settings name. Every node that it has is probed before this is entered."""
    await run_sync(_require_plain_repository, resources)
    try:
        async with _running_bridge(resources) as greeting, trio.open_nursery() as nursery:
            cluster = await run_sync(Cluster, resources, record, nursery, greeting["socket"])
            try:
                await _join_all(cluster, greeting["nodes"])
                if resources.contents.dependencies and not resources.settings.setup:
                    await record(e.Noticed(_lack_of_dependencies(resources.contents.dependencies)))
                yield cluster
            finally:
                await cluster.close()
                nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise first_error(group) from None


def _lack_of_dependencies(folders: list[str]) -> str:
    return (
        f"The cluster's nodes do not get your {listing(folders)}. If the tasks or the check need that, give the "
        "setting setup a command that makes it."
    )


async def _join_all(cluster: Cluster, names: dict[str, str]) -> None:
    async with trio.open_nursery() as nursery:
        for key, name in names.items():
            nursery.start_soon(cluster.join, key, name)
    if names and not cluster.working:
        raise NoSandbox("\n".join(["No node of the cluster can take a child.", *cluster.unfit.values()]))


@asynccontextmanager
async def _running_bridge(resources: WorkspaceResources) -> AsyncIterator[dict[str, Any]]:
    """Run Ray's driver, and give its greeting: the path of its socket, and the names of the nodes by id."""
    address = resources.settings.cluster or ""
    env = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES}
    env["RAY_USAGE_STATS_ENABLED"] = "0"
    command = [sys.executable, "-P", "-m", "ramet.supervisor.cluster.bridge", address]
    with resources.session.private_file("cluster.log") as errors:
        bridge = await trio.lowlevel.open_process(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=env, start_new_session=True
        )
    assert bridge.stdin and bridge.stdout
    try:
        greeting: dict[str, Any] = {"error": "it did not answer"}
        with trio.move_on_after(_START_SECONDS):
            greeting = await _read_answer(bridge.stdout)
        if "error" in greeting:
            raise BadInput(
                f"--cluster: cannot join {address}: {one_line(greeting['error'], 400)}. `ray status` shows "
                "whether it is up."
            )
        yield greeting
    finally:
        with trio.move_on_after(_CLOSE_SECONDS, shield=True):
            await bridge.stdin.aclose()
            await bridge.wait()
        bridge.kill()
        with trio.CancelScope(shield=True):
            await bridge.wait()


async def _read_answer(stream: trio.abc.ReceiveStream) -> dict[str, Any]:
    line = await StreamReader(stream, _MAX_ANSWER_BYTES).read_line()
    if not line.endswith(b"\n"):
        return {"error": "Ray's driver ended; the session's cluster.log may say why"}
    return dict(json.loads(line))


def _require_plain_repository(resources: WorkspaceResources) -> None:
    """Refuse submodules and git filters. A node would see such files wrongly, and could save them wrongly."""
    repo = resources.repo
    reasons = []
    if resources.contents.submodules:
        reasons.append("submodules")
    active_filters = filters.drivers(repo) - filters.skipped(repo, resources.settings.skip_filters)
    for name in sorted(active_filters):
        if repo.git("ls-files", f":(attr:filter={name})", check=False).out:
            reasons.append(f"the git filter {name}")
    if reasons:
        raise BadInput(f"--cluster cannot be used on a repository with {' and '.join(reasons)}. Drop it.")
