"""The warm layer: what the base's check left in the folders of `caches`, and in the package and compiler caches.

With `caches` set, every worktree is dated as it is filled. Files that are as in the base get one time, from before the
base's check, and all others are newer than whatever that check built. So the check on the base and each later build see
the same times for the same content, and build tools do only what the differences call for.

Of the package and compiler caches it has only what holds for any commit, so every workspace gets those. The folders
are withheld from a tree or a command for which they might give another verdict than a clean build does.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.ipc import messages as m
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.build_inputs import BuildInputs
from ramet.supervisor.worktrees.contents import Contents
from ramet.supervisor.worktrees.layer_store import LayerStore
from ramet.supervisor.worktrees.layers import Layer
from ramet.supervisor.worktrees.staleness import changed_files, doubled_module, reason_to_build_cold
from ramet.supervisor.worktrees.workspace import WorkspaceOptions

NOTES_FILE = "build.json"
# What tools say when they remove a mount point, or make a folder that is there.
_IN_THE_WAY = re.compile(r"resource busy|EBUSY|File exists|EEXIST", re.IGNORECASE)


class BuildNotes(Struct, frozen=True, kw_only=True):
    """What must be known of the base's build to build on it. It is kept in the layer."""

    base_time: int  # the modification time of the base's files, in nanoseconds
    built_time: int  # nothing in the layer is as new as this
    is_complete: bool  # if not, a step failed, and may have left half a product that looks up to date
    dependencies: tuple[str, ...]  # what it was built with, as `WarmLayer.dependencies` names that
    inputs: BuildInputs
    caches: dict[str, int]  # the modification time of each
    # These three are as `BuildSurveyed` has them.
    rewritten: list[str]
    digests: dict[str, str]
    times: dict[str, int]


async def _no_wait() -> None:
    pass


class WarmLayer:
    """Gives new workspaces the session's warm layer, and the modification times that go with it."""

    def __init__(
        self,
        store: LayerStore,
        contents: Contents,
        settings: Settings,
        base: str,
        record: Callable[[e.Event], Awaitable[None]],
    ) -> None:
        self.is_possible = not contents.repo.in_place and not settings.cluster
        self.has_caches = self.is_possible and bool(settings.caches)
        self.command = settings.check or ""  # the check that makes the layer. It is empty if `setup` alone does.
        self.is_being_made = False
        self.is_withheld = False  # a check has failed only because the folders were there
        self._store = store
        self._contents = contents
        self._settings = settings
        self._base = base
        self._record = record
        self._started = time.time_ns()
        self._build: Callable[[], Awaitable[None]] = _no_wait
        self._notes: dict[str, BuildNotes] = {}  # by the layer's folder
        self._has_explained = False

    @property
    def name(self) -> str:
        """The layer's name. A session that is resumed with other commands makes another layer."""
        recipe = (self.command, self._settings.setup, self._settings.env)
        return f"warm-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"

    @property
    def exists(self) -> bool:
        return self._store.get(self.name) is not None

    @property
    def base_time(self) -> int:
        """The time of unchanged files. It is late, so that nothing in the user's own folders looks built from them."""
        notes = self._read_notes()
        return notes.base_time if notes else self._started

    def make_with(self, command: str, build: Callable[[], Awaitable[None]]) -> None:
        """From now on, workspaces that lack the layer wait for `build`, which runs `command` on the base."""
        self.command = command
        self._build = build

    async def wait(self, check: str | None = None) -> None:
        """Wait until the layer is there or cannot be made, if a child or this `check` has any use for that."""
        if self._is_awaited(check):
            await self._build()

    @asynccontextmanager
    async def layers(
        self, options: WorkspaceOptions, commit: str, installed: Sequence[Layer] = ()
    ) -> AsyncIterator[tuple[Layer, ...]]:
        """Give the lowest layers of a new workspace on `commit`. They are kept for as long as this is entered."""
        # A check has waited before it took its slot, which the base's check may need.
        if options.check is None and not options.restricted and self._is_awaited(None):
            options.on_warming(True)
            await self._build()
            options.on_warming(False)
        with self._store.holding(self.name):
            layer = self._store.get(self.name)
            if layer and layer.paths and not await self._may_build_on(layer, options, commit, installed):
                layer = replace(layer, paths=())
            if layer and (layer.paths or os.listdir(layer.home)):
                yield (layer,)
            else:
                yield ()

    async def withhold_if_in_the_way(self, failure: str) -> bool:
        """Return whether a check's output says that a cached folder got in its way. If so, no one gets them again."""
        notes = self._read_notes()
        names = [os.path.basename(path) for path in notes.caches] if notes else []
        for line in failure.splitlines():
            if _IN_THE_WAY.search(line) and any(name in line for name in names):
                if not self.is_withheld:
                    self.is_withheld = True
                    notice = "Builds start cold from here on, since the check removes or makes a folder of caches"
                    await self._record(e.Noticed(f"{notice}: {one_line(line, 200)}"))
                return True
        return False

    def dependencies(self, installed: Sequence[Layer]) -> tuple[str, ...]:
        """Return names for what a workspace with these layers has besides the files of its commit."""
        from_checkout = [path for path in self._contents.placed if self._contents.is_at_hand(path)]
        return tuple(sorted([*from_checkout, *(Path(layer.folder).name for layer in installed)]))

    def dating(self, commit: str) -> m.DateFiles:
        """Return the request that dates a new worktree on `commit`."""
        notes = self._read_notes()
        unchanged = [path for path in self._contents.copies if self._is_as_at_the_start(path)]
        changed = [path for path in self._contents.copies if path not in unchanged]
        return m.DateFiles(
            base=self._base,
            commit=commit,
            base_time=self.base_time,
            built_time=notes.built_time if notes else 0,
            older=unchanged,
            newer=[*changed, *notes.rewritten] if notes else changed,
            caches=notes.caches if notes else {},
        )

    def restoring(self) -> m.RestoreTimes | None:
        """Return the request that dates what `setup` has written just as it did on the base, if there is any."""
        notes = self._read_notes()
        if notes and notes.digests:
            return m.RestoreTimes(notes.digests, notes.times)
        return None

    def _is_awaited(self, check: str | None) -> bool:
        return self.has_caches and self._builds_alike(check) and not self.exists

    def _builds_alike(self, check: str | None) -> bool:
        """Return whether `check` builds as the base's did. Another command may pass other flags to the same make."""
        return check is None or not self.command or check == self.command

    async def _may_build_on(
        self, layer: Layer, options: WorkspaceOptions, commit: str, installed: Sequence[Layer]
    ) -> bool:
        notes = self._read_notes()
        if not notes or self.is_withheld or options.restricted or not self._builds_alike(options.check):
            return False
        if options.check is not None and not notes.is_complete:
            return False
        reason = None
        if self.dependencies(installed) != notes.dependencies:
            reason = "has other dependencies than the base had"
        elif commit != self._base:
            changes = await run_sync(changed_files, self._contents.repo, self._base, commit)
            reason = reason_to_build_cold(changes, notes.inputs, layer.paths)
            reason = reason or await run_sync(doubled_module, self._contents.repo, commit, changes)
        if reason and not self._has_explained:
            self._has_explained = True
            notice = f"{commit[:12]} is built without the caches, since it {one_line(reason, 300)}."
            await self._record(e.Noticed(f"{notice} So is other work with such changes."))
        return reason is None

    def _is_as_at_the_start(self, path: str) -> bool:
        """Return whether the user has left a file of their checkout alone since before the base's check."""
        file = self._contents.repo.root / path
        with suppress(OSError):
            return max(file.stat().st_ctime_ns, file.lstat().st_ctime_ns) < self.base_time
        return False

    def _read_notes(self) -> BuildNotes | None:
        layer = self._store.get(self.name)
        if not layer or not layer.paths:
            return None
        if layer.folder not in self._notes:
            content = Path(layer.folder, NOTES_FILE).read_bytes()
            self._notes[layer.folder] = msgspec.convert(json.loads(content), BuildNotes)
        return self._notes[layer.folder]
