"""A workspace that is a git worktree on this machine."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.sandbox.launch import launch
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.git import filters
from ramet.supervisor.git.partial import fetch_changed_files, is_partial
from ramet.supervisor.worktrees import registry
from ramet.supervisor.worktrees.channel import Channel, RequestFailed, WorkerDied
from ramet.supervisor.worktrees.disk import remove_tree
from ramet.supervisor.worktrees.layers import CHECKOUT, Environment, Layer, move_into_layer
from ramet.supervisor.worktrees.layout import lay_out_base, lay_out_worktree, make_temp_folder
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.snapshots import GIT_SECONDS, take_snapshot
from ramet.supervisor.worktrees.worker_process import WorkerProcess
from ramet.supervisor.worktrees.workspace import NO_EXTRA_ACCESS, ExtraAccess, Sandbox, SetupFailed, WorkspaceOptions

_SNAPSHOT_TRIES = 10

# Gives the environment for a commit, whose layers stay on disk for as long as it is entered.
EnvironmentFor = Callable[[str], AbstractAsyncContextManager[Environment]]


def fixed(environment: Environment) -> EnvironmentFor:
    """Return a function that gives this environment for every commit."""
    return lambda _: nullcontext(environment)


class LocalWorkspace:
    """A detached-HEAD worktree in the session's folder. `Workspace` describes its methods."""

    node = None

    def __init__(
        self,
        resources: WorkspaceResources,
        name: str,
        options: WorkspaceOptions | None = None,
        environment_for: EnvironmentFor | None = None,
    ) -> None:
        self._resources = resources
        self._environment_for = environment_for or fixed(CHECKOUT)
        self._options = options or WorkspaceOptions()
        self._worktree_name = f"ramet-{resources.session.id}-{name}"
        self._folder = resources.session.work / name
        # It exists once the files are all there. While they are being moved to another commit, it names that commit.
        self._filled_mark = self._folder / "filled"
        self._process = WorkerProcess(resources, self._folder, self._options)
        # Held while a second worker looks at the files, so that they are not removed or mounted anew beneath it.
        self._in_use = trio.Lock()

    @property
    def exists(self) -> bool:
        return self._folder.exists()

    @property
    def filled(self) -> bool:
        return self._filled_mark.exists()

    @property
    def sandbox(self) -> Sandbox | None:
        return self._process.sandbox

    @property
    def _channel(self) -> Channel:
        assert self._process.channel
        return self._process.channel

    async def create(
        self, commit: str, temp_files: Mapping[str, bytes] = {}, extra: ExtraAccess = NO_EXTRA_ACCESS
    ) -> None:
        await self._fetch_files(commit)
        async with self._environment_for(commit) as environment, self._resources.start_limiter:
            await self._resources.report_missing()
            await self._make_shared_base()
            async with self._resources.pool.waiting_for_spare():
                checkout = await run_sync(self._lay_out, commit, environment, temp_files)
            await self._process.start(extra)
            await self._fill(checkout)
        await self._resources.pool.wait_until_edits_show()
        failure = await self._set_up()
        self._filled_mark.touch()
        await self._process.lock_if_read_only(extra)
        if failure:
            raise SetupFailed(failure)

    async def reenter(self, extra: ExtraAccess) -> bool:
        async with self._in_use:
            if not self.filled or not await self._process.restart_on_old_files(extra):
                return False
            await self._finish_interrupted_git(self._channel)
        return True

    async def stop(self) -> None:
        await self._process.stop()

    def release_room(self) -> None:
        """Do nothing, since no room is reserved on this machine."""

    async def snapshot(self, request: m.Snapshot, *, current: bool = False) -> m.Saved:
        if request.make_room:
            await self.stop()
            async with self._in_use:
                await run_sync(self._empty_temp_folder)
        channel = self._process.channel
        if channel and channel.idle:
            return await take_snapshot(self._resources, channel, request)
        # A repeated Ctrl-C can kill a sandbox as it starts, before it has left our process group.
        for _ in range(_SNAPSHOT_TRIES - 1):
            with suppress(WorkerDied):
                return await self._snapshot_by_second_worker(request)
        return await self._snapshot_by_second_worker(request)

    async def peek(self, request: m.Snapshot) -> m.Saved | None:
        resources = self._resources
        async with self._in_use, resources.second_workers:
            if not self.filled:
                return None
            spec = resources.mount_plan.spec(self._folder, None, in_use=self.sandbox is not None)
            async with launch(resources.backend, spec) as sandboxed:
                second_worker = Channel(sandboxed)
                if self.sandbox is None:
                    await self._finish_interrupted_git(second_worker)
                return await take_snapshot(resources, second_worker, request)

    async def read_artifacts(self, request: m.ReadArtifacts, receive: Callable[[m.Reply], None]) -> m.ArtifactsRead:
        async with self._in_use:
            return await self._process.read_artifacts(request, receive)

    async def sync(self, saved: str, commit: str) -> None:
        await self._fetch_files(commit)
        channel = self._channel
        self._filled_mark.write_text(commit)
        try:
            await channel.ask(m.Sync(saved, commit), m.Done, within=GIT_SECONDS)
        finally:
            if channel.idle:
                self._filled_mark.write_text("")

    def keep(self) -> Path:
        return self._folder / "tree"

    async def destroy(self) -> None:
        await self.stop()
        with trio.CancelScope(shield=True):
            async with self._in_use:
                await run_sync(self._remove)

    async def make_layer(self, name: str, paths: tuple[str, ...], notes: Mapping[str, bytes] = {}) -> Layer:
        """Stop the worker, and make a layer of these untracked paths and of what it wrote to the package caches."""
        resources = self._resources
        await self.stop()
        unfinished = resources.layers.begin()
        try:
            await run_sync(resources.mount_plan.lending.remove_tracked, self._folder, paths)
            for file, content in notes.items():
                (unfinished / file).write_bytes(content)
            await run_sync(move_into_layer, self._folder / "tree", paths, unfinished)
            await run_sync(resources.mount_plan.caches.move_into_layer, self._folder, unfinished)
            made_at = resources.mount_plan.tree(self._folder).target
            return await resources.layers.finish(unfinished, name, paths=paths, made_at=made_at)
        finally:
            with trio.CancelScope(shield=True):
                await run_sync(remove_tree, unfinished)

    async def _fetch_files(self, commit: str) -> None:
        """Fetch what a partial clone lacks of the commit, such as the files of a pull request's branch."""
        resources = self._resources
        if commit == resources.base or not is_partial(resources.repo):
            return
        # This would also fetch files outside a sparse checkout. Only `--pr-each` cannot do without it.
        if resources.contents.sparse is None or resources.settings.pr_each:
            await run_sync(fetch_changed_files, resources.repo, resources.base, commit, abandon_on_cancel=True)

    async def _make_shared_base(self) -> None:
        """Make the one checkout that overlays and clones start from, if this is the first workspace to need it."""
        resources = self._resources
        pool = resources.pool
        if not (resources.uses_overlays or resources.uses_clones) or pool.has_base:
            return
        async with pool.making_base:
            if pool.has_base:
                return
            await run_sync(lay_out_base, resources)
            async with launch(resources.backend, resources.mount_plan.spec(pool.base, None)) as sandboxed:
                await self._check_out(Channel(sandboxed), m.Checkout(resources.base))
            pool.mark_base_filled()

    def _lay_out(self, commit: str, environment: Environment, temp_files: Mapping[str, bytes]) -> m.Checkout:
        if self.exists:
            self._remove()
        make_temp_folder(self._folder, temp_files)
        register = partial(registry.register, self._resources.repo, self._worktree_name, self._folder / "tree", commit)
        return lay_out_worktree(self._resources, self._folder, commit, environment, register)

    async def _fill(self, checkout: m.Checkout) -> None:
        started = time.monotonic()
        await self._check_out(self._channel, checkout)
        if self._resources.uses_overlays:
            return
        if checkout.to_clean is None:
            self._resources.pool.note_checkout_time(time.monotonic() - started)
        if not self._resources.contents.submodules:
            self._resources.pool.mark_reusable(self._folder, checkout.commit)

    async def _check_out(self, channel: Channel, request: m.Checkout) -> None:
        try:
            await channel.ask(request, m.Done, within=GIT_SECONDS)
            if self._resources.warm.has_caches:
                await channel.ask(self._resources.warm.dating(request.commit), m.Done, within=GIT_SECONDS)
        except RequestFailed as error:
            repo = self._resources.repo
            running_filters = filters.drivers(repo) - filters.skipped(repo, self._resources.settings.skip_filters)
            if not running_filters:
                raise
            raise RequestFailed(
                "its checkout failed. If a git filter is the cause, mend that, or name it in the setting "
                f"skip_filters:\n{error}"
            ) from None

    async def _set_up(self) -> str | None:
        """Run `setup`, and keep what it wrote out of the child's commits. Return what went wrong, if anything."""
        command = self._resources.settings.setup
        if not command or self._options.restricted or not self._options.runs_setup:
            return None
        failure = await self._process.run_setup(command)
        if restoring := self._resources.warm.restoring():
            await self._channel.ask(restoring, m.Done, within=GIT_SECONDS)
        await self._channel.ask(m.ExcludeChanges(), m.Done, within=GIT_SECONDS)
        return failure

    async def _finish_interrupted_git(self, channel: Channel) -> None:
        """Finish what a killed git left half done. Everything was saved just before a sync began."""
        for lock in (self._folder / "git").glob("*.lock"):
            with suppress(OSError):
                lock.unlink()
        if commit := self._filled_mark.read_text():
            await channel.ask(m.Checkout(commit), m.Done, within=GIT_SECONDS)
            self._filled_mark.write_text("")

    async def _snapshot_by_second_worker(self, request: m.Snapshot) -> m.Saved:
        saved = await self.peek(request)
        if saved is None:
            raise TaskFailure("it has no worktree")
        return saved

    def _empty_temp_folder(self) -> None:
        remove_tree(self._folder / "tmp")
        make_temp_folder(self._folder, {})

    def _remove(self) -> None:
        self._filled_mark.unlink(missing_ok=True)
        registry.unregister(self._resources.repo, self._worktree_name)
        with suppress(OSError):
            self._resources.pool.put(self._folder)
        remove_tree(self._folder)
