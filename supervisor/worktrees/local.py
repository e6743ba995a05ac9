"""The workspace seam. Nothing outside this package reads a workspace's paths."""

import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.sandbox.launch import launch
from ramet.sandbox.policy import Mount
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.transcript import SetupExited, SetupStarted
from ramet.supervisor.text import span, tail
from ramet.supervisor.worktrees import denials, registry
from ramet.supervisor.worktrees.channel import Channel, WorkerDied
from ramet.supervisor.worktrees.disk import remove_tree
from ramet.supervisor.worktrees.launcher import RunningSandbox
from ramet.supervisor.worktrees.network.egress import Service
from ramet.supervisor.worktrees.resources import WorkspaceFactory
from ramet.supervisor.worktrees.snapshots import GIT_SECONDS, take_snapshot

SetupLog = Callable[[SetupStarted | SetupExited], Awaitable[None]]
_VISITS = 10


class SetupFailed(TaskFailure):
    pass


@dataclass(frozen=True)
class ExtraAccess:
    """What another vendor's agent needs in its sandbox."""

    access: e.Access = field(default_factory=e.Access)
    mounts: tuple[Mount, ...] = ()
    services: Mapping[str, Service] = field(default_factory=dict)


class Workspace:
    """A worktree, and the sandboxed worker that lives in it from `create` until `stop`."""

    def __init__(self, factory: WorkspaceFactory, name: str) -> None:
        # Both take effect when a worker next starts.
        self.granted, self.extra_access = e.Access(), ExtraAccess()
        self.read_only = False  # read-only, once it is filled
        self.restricted = False  # it needs no set-up, and gets nothing that the settings grant
        self.node: str | None = None  # None on this machine
        self.lacking: str | None = None  # what it waits for before it can be made
        self.on_placed: Callable[[str], Awaitable[None]] = lambda _: trio.lowlevel.checkpoint()
        self._factory = factory
        self._name = f"ramet-{factory.session.id}-{name}"
        self._folder = factory.session.work / name
        # It exists once the files are all there. While they are being moved to another commit, it names that commit.
        self._mark = self._folder / "filled"
        self._running = AsyncExitStack()
        self._sandbox: RunningSandbox | None = None
        self._visited = trio.Lock()

    @property
    def exists(self) -> bool:
        """A dead supervisor may have left it."""
        return self._folder.exists()

    @property
    def filled(self) -> bool:
        return self._mark.exists()

    @property
    def _worker(self) -> Channel | None:
        return self._sandbox.worker if self._sandbox else None

    @property
    def _access(self) -> e.Access:
        access = self.granted + self.extra_access.access
        return access if self.restricted else self._factory.access_policy.with_grants(access)

    @property
    def worker(self) -> Channel:
        assert self._worker
        return self._worker

    @property
    def limit_exceeded(self) -> str | None:
        """The limit for which its processes were killed."""
        return self._worker.limit_exceeded if self._worker else None

    @property
    def ports(self) -> Mapping[str, int]:
        """Where the child finds the services of its annex."""
        return self._sandbox.ports if self._sandbox else {}

    @property
    def root(self) -> Path:
        """The worktree, as the child sees it."""
        return self._factory.mount_plan.tree(self._folder).target

    @property
    def pid(self) -> int | None:
        return self._worker.sandboxed.pid if self._worker else None

    @property
    def temp(self) -> Path:
        """The private temp folder, as the child sees it."""
        return self._factory.mount_plan.temp(self._folder).target

    async def create(self, commit: str, temp_files: Mapping[str, bytes] = {}, log: SetupLog | None = None) -> None:
        """After SetupFailed it can still be used."""
        async with self._factory.starts:
            await self._make_base()
            async with self._factory.pool.turn():
                filling = await run_sync(self._lay_out, commit, temp_files)
            await self._launch()
            await self._fill(filling)
        failure = None if self.restricted else await self._prepare(log)
        self._mark.touch()
        if self.read_only:
            await self.stop()
            await self._launch()
        if failure:
            raise SetupFailed(failure)

    def denials(self, failure: str) -> list[denials.Denial]:
        """What the sandbox has stopped since the last call, given the output of a command if that failed."""
        assert self._sandbox
        refused = [denials.for_host(host) for host in self._sandbox.egress.refused][:10]
        self._sandbox.egress.refused.clear()
        if self._factory.settings.no_sandbox or not failure:
            return refused
        return refused + denials.in_output(failure, self._factory.access_policy, self._access)

    async def _make_base(self) -> None:
        factory = self._factory
        if not (factory.overlaid or factory.cloned) or factory.pool.has_base:
            return
        async with factory.pool.making_base:
            if not factory.pool.has_base:
                await run_sync(factory.lay_out_base)
                async with launch(factory.backend, factory.mount_plan.spec(factory.pool.base, None)) as sandboxed:
                    await _check_out(Channel(sandboxed), m.Checkout(factory.base))
                # Git rereads each file that is as new as the index, to the second, in case it was edited since.
                # None can have been, so the index is given a later second, once that has begun.
                await trio.sleep(1.02 - time.time() % 1)
                os.utime(factory.pool.base / "git" / "index")
                (factory.pool.base / "filled").touch()

    async def _fill(self, filling: m.Checkout) -> None:
        started = time.monotonic()
        await _check_out(self.worker, filling)
        if not self._factory.overlaid and filling.to_clean is None:
            self._factory.pool.note_cost(time.monotonic() - started)
        if not self._factory.overlaid and not self._factory.contents.submodules:
            self._factory.pool.note_filled(self._folder)

    async def _prepare(self, log: SetupLog | None) -> str | None:
        if not (command := self._factory.settings.setup):
            return None
        failure = await self._set_up(command, log)
        await self.worker.ask(m.Withhold(), m.Done, within=GIT_SECONDS)
        return failure

    async def _set_up(self, command: str, log: SetupLog | None) -> str | None:
        timeout = self._factory.settings.setup_timeout
        if log:
            await log(SetupStarted(command))
        exited = await self.worker.ask(m.RunCommand(command, {}, False, timeout), m.Exited, within=timeout + 60)
        if log:
            await log(SetupExited(exited.code, exited.output))
        if exited.code:
            how = f"timed out after {span(timeout)} (setup_timeout)" if exited.timed_out else "failed"
            evidence = [tail(exited.output) or f"[exit code {exited.code}]", *map(str, self.denials(exited.output))]
            return "\n".join([f"the setup command {how}:", *evidence])
        return None

    async def reenter(self) -> bool:
        """Start a new worker on the files that a dead one left. False if that cannot be done safely."""
        async with self._visited:
            if not self.filled or not await run_sync(
                self._factory.mount_plan.safe_to_reenter, self._folder, self._access
            ):
                return False
            if not await self._launch():
                await self.stop()
                return False
            await self._mend(self.worker)
        return True

    async def _launch(self) -> bool:
        """False if it has lost the slot number for which `setup` may have made a database."""
        factory, access, note = self._factory, self._access, self._folder / "slot"
        slot = int(note.read_text() or 1) if note.exists() else 1
        variables = partial(factory.access_policy.environment, access)
        spec = factory.mount_plan.spec(self._folder, access)
        spec = replace(
            spec,
            mounts=spec.mounts + self.extra_access.mounts,
            read_only=self.root if self.read_only and self.filled else None,
        )
        housing = factory.launcher.start(self._folder.name, spec, access, self.extra_access.services, variables, slot)
        self._sandbox = await self._running.enter_async_context(housing)
        if factory.settings.setup:
            note.write_text(str(self._sandbox.slot))
        return not factory.settings.setup or self._sandbox.slot == slot

    async def _mend(self, worker: Channel) -> None:
        """Finish what a killed git left half done. Everything was saved just before a sync began."""
        for lock in (self._folder / "git").glob("*.lock"):
            with suppress(OSError):
                lock.unlink()
        if commit := self._mark.read_text():
            await worker.ask(m.Checkout(commit), m.Done, within=GIT_SECONDS)
            self._mark.write_text("")

    async def stop(self) -> None:
        """Returns when every process of the child is gone, and cannot be cancelled."""
        self._sandbox = None
        await self._running.aclose()

    def rest(self) -> None:
        """Its child only waits from now on, so others can have its room."""

    async def safeguard(self, request: m.Snapshot) -> str | None:
        """A snapshot after a step, if the files could be lost with another machine."""
        return None

    async def snapshot(self, request: m.Snapshot) -> m.Saved:
        """Bring the work into the user's object store. The caller puts it under a ref."""
        if self._worker and self._worker.idle:
            return await take_snapshot(self._factory, self._worker, request)
        # A repeated Ctrl-C can kill a sandbox as it starts, before it has left our process group.
        for _ in range(_VISITS - 1):
            with suppress(WorkerDied):
                return await self._visit(request)
        return await self._visit(request)

    async def _visit(self, request: m.Snapshot) -> m.Saved:
        if saved := await self.peek(request):
            return saved
        raise TaskFailure("it has no worktree")

    async def peek(self, request: m.Snapshot) -> m.Saved | None:
        """A snapshot by a second worker, for when the child's own is busy or dead. None if there are no files."""
        async with self._visited, self._factory.visits:
            if not self.filled:
                return None
            async with launch(
                self._factory.backend,
                self._factory.mount_plan.spec(self._folder, None, in_use=self._worker is not None),
            ) as sandboxed:
                visitor = Channel(sandboxed)
                if self._worker is None:
                    await self._mend(visitor)
                return await take_snapshot(self._factory, visitor, request)

    async def sync(self, saved: str, commit: str) -> None:
        """Move the files from `saved`, their latest snapshot, to `commit`."""
        self._mark.write_text(commit)
        try:
            await self.worker.ask(m.Sync(saved, commit), m.Done, within=GIT_SECONDS)
        finally:
            if self.worker.idle:
                self._mark.write_text("")

    async def destroy(self) -> None:
        """Cannot be cancelled."""
        await self.stop()
        with trio.CancelScope(shield=True):
            async with self._visited:
                await run_sync(self._remove)

    @property
    def mailbox(self) -> Path:
        """Its temp folder, from outside."""
        return self._factory.mount_plan.temp(self._folder).source

    def keep(self) -> Path:
        """Leave the files for the user, and say where they are."""
        return self._folder / "tree"

    def _lay_out(self, commit: str, temp_files: Mapping[str, bytes]) -> m.Checkout:
        if self.exists:
            self._remove()
        (self._folder / "tmp").mkdir(parents=True)
        for name, content in temp_files.items():
            (self._folder / "tmp" / name).write_bytes(content)
        register = partial(registry.register, self._factory.repo, self._name, self._folder / "tree", commit)
        return (
            m.Checkout(commit) if self._factory.repo.in_place else self._factory.lay_out(self._folder, commit, register)
        )

    def _remove(self) -> None:
        self._mark.unlink(missing_ok=True)
        registry.unregister(self._factory.repo, self._name)
        with suppress(OSError):
            self._factory.pool.put(self._folder)
        remove_tree(self._folder)


class InPlace(Workspace):
    """Outside a repository, every child works in the user's folder, and there is nothing to save."""

    async def snapshot(self, request: m.Snapshot) -> m.Saved:
        return m.Saved(request.base, {}, None)

    async def peek(self, request: m.Snapshot) -> m.Saved | None:
        return None

    async def _fill(self, filling: m.Checkout) -> None:
        pass

    async def _prepare(self, log: SetupLog | None) -> str | None:
        async with self._factory.shared_setup:
            done = self._factory.folder / "set-up"
            if (command := self._factory.settings.setup) and not done.exists():
                if failure := await self._set_up(command, log):
                    return failure
                done.touch()
        return None


async def _check_out(worker: Channel, request: m.Checkout) -> None:
    try:
        await worker.ask(request, m.Done, within=GIT_SECONDS)
    except TaskFailure as error:
        if isinstance(error, WorkerDied) or "filter" not in str(error):
            raise
        raise TaskFailure(
            f"a git filter failed in its checkout. Mend it, or name it in the setting skip_filters:\n{error}"
        ) from None


def workspace_of(factory: WorkspaceFactory, name: str, *, movable: bool = False) -> Workspace:
    """One that is `movable` goes to the cluster, if there is one, unless a crash left its files here."""
    local = (InPlace if factory.repo.in_place else Workspace)(factory, name)
    return factory.elsewhere(name) if movable and factory.elsewhere and not local.exists else local
