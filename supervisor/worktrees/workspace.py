"""The workspace seam. Nothing outside this package reads a workspace's paths."""

import base64
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import BinaryIO, cast

import trio
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.sandbox.launch import launch
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.worktrees import registry
from ramet.supervisor.worktrees.channel import Channel
from ramet.supervisor.worktrees.site import Site

_GIT_SECONDS = 900
_MAX_PACK = 4 << 30
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Workspace:
    """A checkout of real files, and the sandboxed worker that lives in it from `create` until `stop`."""

    def __init__(self, site: Site, name: str) -> None:
        self._site = site
        self._name = f"ramet-{site.session.id}-{name}"
        self._folder = site.session.work / name
        # It exists once the files are all there. While they are being moved to another commit, it names that commit.
        self._mark = self._folder / "filled"
        self._running = AsyncExitStack()
        self._worker: Channel | None = None
        self._visited = trio.Lock()

    @property
    def exists(self) -> bool:
        """A dead supervisor may have left it."""
        return self._folder.exists()

    @property
    def filled(self) -> bool:
        return self._mark.exists()

    @property
    def worker(self) -> Channel:
        assert self._worker
        return self._worker

    @property
    def pid(self) -> int | None:
        return self._worker.sandboxed.pid if self._worker else None

    @property
    def temp(self) -> Path:
        """The private temp folder, as the child sees it."""
        return self._site.temp(self._folder).target

    async def create(self, commit: str, temp_files: Mapping[str, bytes] = {}) -> None:
        await run_sync(self._lay_out, commit, temp_files)
        await self._launch()
        await self.worker.ask(m.Checkout(commit), m.Done, within=_GIT_SECONDS)
        self._mark.touch()

    async def reenter(self) -> bool:
        """Start a new worker on the files that a dead one left. False if that cannot be done safely."""
        async with self._visited:
            if not self.filled or not await run_sync(self._site.safe_to_reenter, self._folder):
                return False
            await self._launch()
            await self._mend(self.worker)
        return True

    async def _launch(self) -> None:
        spec = self._site.spec(self._folder, for_work=True)
        self._worker = Channel(await self._running.enter_async_context(launch(self._site.backend, spec)))

    async def _mend(self, worker: Channel) -> None:
        """Finish what a killed git left half done. Everything was saved just before a sync began."""
        for lock in (self._folder / "git").glob("*.lock"):
            with suppress(OSError):
                lock.unlink()
        if commit := self._mark.read_text():
            await worker.ask(m.Checkout(commit), m.Done, within=_GIT_SECONDS)
            self._mark.write_text("")

    async def stop(self) -> None:
        """Returns when every process of the child is gone, and cannot be cancelled."""
        self._worker = None
        await self._running.aclose()

    async def snapshot(self, request: m.Snapshot) -> m.Saved:
        """Bring the work into the user's object store. The caller puts it under a ref."""
        if self._worker and self._worker.idle:
            return await self._take(self._worker, request)
        if saved := await self.peek(request):
            return saved
        raise TaskFailure("it has no worktree")

    async def peek(self, request: m.Snapshot) -> m.Saved | None:
        """A snapshot by a second worker, for when the child's own is busy or dead. None if there are no files."""
        async with self._visited, self._site.visits:
            if not self.filled:
                return None
            async with launch(self._site.backend, self._site.spec(self._folder, for_work=False)) as sandboxed:
                visitor = Channel(sandboxed)
                if self._worker is None:
                    await self._mend(visitor)
                return await self._take(visitor, request)

    async def sync(self, saved: str, commit: str) -> None:
        """Move the files from `saved`, their latest snapshot, to `commit`."""
        self._mark.write_text(commit)
        try:
            await self.worker.ask(m.Sync(saved, commit), m.Done, within=_GIT_SECONDS)
        finally:
            if self.worker.idle:
                self._mark.write_text("")

    async def destroy(self) -> None:
        """Cannot be cancelled."""
        await self.stop()
        with trio.CancelScope(shield=True):
            async with self._visited:
                await run_sync(self._remove)

    def keep(self) -> Path:
        """Leave the files for the user, and say where they are."""
        return self._folder / "tree"

    def _lay_out(self, commit: str, temp_files: Mapping[str, bytes]) -> None:
        if self.exists:
            self._remove()
        self._folder.mkdir()
        registry.register(self._site.repo, self._name, self._folder / "tree", commit)
        self._site.furnish(self._folder, commit)
        for name, content in temp_files.items():
            (self._folder / "tmp" / name).write_bytes(content)

    def _remove(self) -> None:
        self._mark.unlink(missing_ok=True)
        registry.unregister(self._site.repo, self._name)
        remove_tree(self._folder)

    async def _take(self, worker: Channel, request: m.Snapshot) -> m.Saved:
        with tempfile.TemporaryFile(dir=self._site.folder.parent) as pack:

            def collect(reply: m.Reply) -> None:
                assert isinstance(reply, m.PackChunk)
                try:
                    pack.write(base64.b64decode(reply.base64, validate=True))
                except ValueError:
                    raise TaskFailure("its worker broke the protocol: the pack is garbled") from None
                if pack.tell() > _MAX_PACK:
                    raise TaskFailure(f"its changes are over the limit of {_MAX_PACK >> 30} GiB")

            saved = await worker.ask(request, m.Saved, within=_GIT_SECONDS, meanwhile=collect)
            await run_sync(self._verify, cast(BinaryIO, pack), saved, request.base)
        return saved

    def _verify(self, pack: BinaryIO, saved: m.Saved, base: str) -> None:
        if not all(map(_OBJECT_ID.fullmatch, [saved.commit, *saved.extras.values()])):
            raise TaskFailure("its worker broke the protocol: it named something that is no object id")
        self._site.repo.import_pack(pack)
        if not self._site.repo.is_ancestor(base, saved.commit):
            raise TaskFailure("its snapshot does not descend from the commit that it was given")


def remove_tree(folder: Path) -> None:
    """Also where a child, or the overlay file system, has taken permissions away. Symlinks are not followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    with suppress(OSError):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(folder)
