"""The process on each node that runs its workspaces. When its input ends, so do they."""

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from typing import Any

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.cluster.rpc import NodeOutOfSpace, Note, Peer
from ramet.supervisor.cluster.mirror import Likeness, Mirror, pack_of
from ramet.supervisor.errors import RametError
from ramet.supervisor.files import as_file
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.scheduling.admission import raise_descriptor_limit
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.disk_space import DiskSpace
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.preflight import prove_sandbox
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import ExtraAccess, SetupFailed, Workspace, WorkspaceOptions, running_sandbox


class Host:
    """The supervisor calls its public methods by name. Each is given a `Note` first."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._peer = Peer(stream, "with the supervisor", self._dispatch)
        self._notes: dict[str, Note] = {}  # for each workspace, the way back to its latest request
        self._workspaces: dict[str, Workspace] = {}
        # A start that was cancelled must have wound down before its sandbox is stopped.
        self._starting: dict[str, trio.Lock] = defaultdict(trio.Lock)
        self._mirror: Mirror | None = None
        self._prepared, self._ready = trio.Event(), trio.Event()

    async def serve(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._run_launcher)
                await self._peer.run()
                for workspace in self._workspaces.values():
                    await workspace.stop()
                nursery.cancel_scope.cancel()
        finally:
            if self._mirror:
                self._mirror.remove()

    async def _dispatch(self, method: str, args: tuple[Any, ...], note: Note) -> object:
        try:
            return await getattr(self, method)(note, *args)
        except Exception as error:
            # Only this machine can measure its disk.
            if self._disk_is_the_cause(error):
                raise NodeOutOfSpace(str(error)) from None
            raise

    def _disk_is_the_cause(self, error: Exception) -> bool:
        return self._mirror is not None and DiskSpace(self._mirror.folder).explains_error(error)

    async def _run_launcher(self) -> None:
        await self._prepared.wait()
        async with self._resources.launcher.running():
            self._ready.set()
            await trio.sleep_forever()

    async def probe(self, _: Note, theirs: str, likeness: Likeness) -> list[str]:
        """Returns the commits that it has."""
        if theirs != version("ramet"):
            raise RametError(f"it has Ramet {version('ramet')}, and not {theirs}")
        self._backend, self._likeness = await prove_sandbox(likeness.settings), likeness
        self._mirror = await run_sync(Mirror, likeness)
        return self._mirror.tips

    async def lay_out(self, _: Note, pack: bytes) -> None:
        mirror, likeness = self._mirror, self._likeness
        assert mirror

        def prepare() -> WorkspaceResources:
            mirror.keep(pack, likeness.tips)
            repo = Repository(mirror.root)
            repo.git("read-tree", likeness.base)
            resources = WorkspaceResources(
                repo, self._backend, SessionFolder(mirror.folder), likeness.settings, likeness.base, self._record
            )
            resources.prepare()
            return resources

        self._resources = await run_sync(prepare)
        self._prepared.set()
        await self._ready.wait()

    async def take(self, _: Note, pack: bytes) -> None:
        with as_file(pack) as file:
            await run_sync(self._resources.repo.import_pack, file)

    async def create(
        self, _: Note, name: str, commit: str, files: Mapping[str, bytes], granted: e.Access, read_only: bool
    ) -> tuple[str, str, str | None]:
        """Its root and its temp folder, and why `setup` failed if it did."""
        options = WorkspaceOptions(
            read_only=read_only,
            on_setup=partial(self._peer.call, "log_setup", name),
            on_touched=lambda paths: self._notes[name](m.Touched(paths)),
        )
        workspace = self._workspaces[name] = LocalWorkspace(self._resources, name, options)
        failure = None
        try:
            async with self._starting[name]:
                await workspace.create(commit, files, ExtraAccess(granted))
        except SetupFailed as error:
            if self._disk_is_the_cause(error):
                raise
            failure = str(error)
        sandbox = running_sandbox(workspace)
        return str(sandbox.root), str(sandbox.temp), failure

    async def ask(
        self, note: Note, name: str, request: m.Request, answer: type[m.Reply], within: float
    ) -> tuple[Any, list[Denial]]:
        """Return the worker's reply, and what the sandbox stopped meanwhile."""
        sandbox = running_sandbox(self._workspaces[name])
        self._notes[name] = note
        reply = await sandbox.worker.ask(request, answer, within=within, meanwhile=note)
        if isinstance(reply, m.Exited):
            return reply, sandbox.denials(reply.output if reply.code else "")
        if isinstance(reply, m.ToolResult):
            return reply, sandbox.denials(reply.output if reply.failed else "")
        return reply, []

    async def tell(self, _: Note, name: str, request: m.OpenShell | m.Interrupt) -> None:
        await running_sandbox(self._workspaces[name]).worker.tell(request)

    async def snapshot(self, _: Note, name: str, request: m.Snapshot, aside: bool) -> tuple[m.Saved, bytes] | None:
        workspace = self._workspaces[name]
        saved = await (workspace.peek(request) if aside else workspace.snapshot(request))
        if saved is None or (saved.commit == request.base and not saved.extras):
            return saved and (saved, b"")
        return saved, await run_sync(
            pack_of, self._resources.repo, [saved.commit, *saved.extras.values()], [request.base]
        )

    async def sync(self, _: Note, name: str, saved: str, commit: str) -> None:
        await self._workspaces[name].sync(saved, commit)

    async def reenter(self, _: Note, name: str, granted: e.Access) -> bool:
        async with self._starting[name]:
            return await self._workspaces[name].reenter(ExtraAccess(granted))

    async def stop(self, _: Note, name: str) -> None:
        async with self._starting[name]:
            if name in self._workspaces:
                await self._workspaces[name].stop()

    async def destroy(self, _: Note, name: str) -> None:
        async with self._starting.pop(name, trio.Lock()):
            self._notes.pop(name, None)
            if workspace := self._workspaces.pop(name, None):
                await workspace.destroy()

    async def _record(self, event: e.Event) -> None:
        await self._peer.call("record", event)


async def main() -> None:
    stream = trio.StapledStream(trio.lowlevel.FdStream(os.dup(1)), trio.lowlevel.FdStream(os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    raise_descriptor_limit()
    await Host(stream).serve()


if __name__ == "__main__":
    trio.run(main)
