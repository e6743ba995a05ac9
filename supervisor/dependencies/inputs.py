"""Collecting what decides an install, and making a project's keys of it."""

import hashlib
import json
from collections.abc import Callable, Iterable
from posixpath import join, normpath

from msgspec.structs import replace

from ramet.supervisor.dependencies.documents import Table
from ramet.supervisor.dependencies.project import Project, Step
from ramet.supervisor.dependencies.tree import Tree


def digest(value: object) -> str:
    """Return a key for a value, in which the order of a table's entries does not count."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _without_nul(step: Step) -> Step:
    """Return a step that can be run. A manifest may hold a NUL, and no argument of a program can."""
    return replace(step, command=step.command.replace("\0", "\ufffd"))


class Inputs:
    """The files, and the parts of files, on which one project's install depends. Missing files are passed over."""

    def __init__(self, tree: Tree, tool: str, folder: str) -> None:
        self._tree = tree
        self._tool = tool
        self._folder = folder
        self._manifests: dict[str, object] = {}
        self._config: dict[str, object] = {}
        self._whole_files: dict[str, object] = {}
        self._locks: dict[str, object] = {}

    @property
    def is_locked(self) -> bool:
        return bool(self._locks)

    @property
    def manifests(self) -> list[str]:
        """The manifests that have been added, apart from those that could not be parsed."""
        return list(self._manifests)

    def add_manifest(self, path: str, part: Callable[[Table], object]) -> None:
        """Add a part of a manifest, or all its bytes if it cannot be parsed."""
        document = self._tree.document(path)
        if document is None:
            self.add_file(path)
        else:
            self.add_meaning(path, part(document))

    def add_meaning(self, path: str, meaning: object) -> None:
        """Add what a file says about dependencies. None stands for nothing, as if the file were missing."""
        self._manifests[path] = meaning

    def add_file(self, path: str) -> None:
        if blob := self._tree.blob(path):
            self._whole_files[path] = blob

    def add_copied(self, path: str) -> None:
        """Add a file, or every file of a folder, that the install copies."""
        for file in (path, *self._tree.files_in(path)):
            if file not in self._locks:
                self.add_file(file)

    def add_config(self, path: str) -> None:
        """Add a file that configures the tool itself."""
        if blob := self._tree.blob(path):
            self._config[path] = blob

    def add_config_part(self, path: str, part: Table) -> None:
        """Add the entries of a manifest that configure the tool itself."""
        if part:
            self._config[path] = part

    def add_lock(self, name: str, *, may_be_missing: bool = False) -> None:
        """Add a lock file, given from the project's folder."""
        path = normpath(join(self._folder, name))
        blob = self._tree.blob(path)
        if blob or may_be_missing:
            self._locks[path] = blob

    def project_without_commands(self, outputs: Iterable[str]) -> Project:
        """Return the project of a tool that Ramet has no commands for."""
        return replace(self.project(steps=(), outputs=outputs), needs_command=True)

    def project(
        self,
        *,
        steps: Iterable[Step],
        relock: Step | None = None,
        outputs: Iterable[str] = (),
        starts_from_checkout: bool = False,
    ) -> Project:
        """Return the project. It has `relock` only if it has a lock file."""
        meanings = {path: meaning for path, meaning in self._manifests.items() if meaning is not None}
        manifest_key = digest([self._tool, self._folder, meanings, self._whole_files, self._config])
        return Project(
            tool=self._tool,
            folder=self._folder,
            key=digest([manifest_key, self._locks]),
            config_key=digest(self._config),
            files=tuple(sorted({*self._manifests, *self._whole_files, *self._config, *self._locks})),
            lock_files=tuple(self._locks),
            steps=tuple(map(_without_nul, steps)),
            relock=_without_nul(relock) if relock and self.is_locked else None,
            outputs=tuple(outputs),
            starts_from_checkout=starts_from_checkout,
        )
