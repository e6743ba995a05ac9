"""Keeping a session's layers on disk, within a bound."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.worktrees.disk import remove_large, remove_tree, tree_size
from ramet.supervisor.worktrees.layers import Environment, Layer

_DESCRIPTION = "layer.json"
_UNFINISHED = "unfinished-"  # the start of the name of a layer that is being made or removed


class _Description(Struct, frozen=True):
    paths: tuple[str, ...]
    made_at: str
    size: int


class LayerStore:
    """The layers of one session, each under a name. They outlast a crash and a pause."""

    def __init__(self, session: SessionFolder, max_bytes: int) -> None:
        self._session = session
        self._max_bytes = max_bytes
        self._sizes: dict[str, int] = {}  # by name, from the least recently used to the most
        self._layers: dict[str, Layer] = {}
        self._held: list[str] = []  # the names that workspaces are about to use

    def load(self) -> None:
        """Find the layers that an earlier run finished, and remove the others. This blocks."""
        for folder in sorted(self._session.layers.glob("*"), key=os.path.getmtime):
            description = _read_description(folder)
            if description:
                self._add(folder.name, description)
            else:
                remove_tree(folder)

    def get(self, name: str) -> Layer | None:
        """Return the layer of this name, which now counts as the most recently used."""
        if name in self._sizes:
            self._sizes[name] = self._sizes.pop(name)
        return self._layers.get(name)

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Keep the layer of this name, if there is one or comes to be one, for as long as this is entered."""
        self._held.append(name)
        try:
            yield
        finally:
            self._held.remove(name)

    def begin(self) -> Path:
        """Return a new folder for the files of a layer. The caller passes it to `finish`, or removes it."""
        folder = self._unfinished_folder()
        for part in ("tree", "home"):
            (folder / part).mkdir(parents=True)
        return folder

    async def finish(self, folder: Path, name: str, *, paths: tuple[str, ...], made_at: Path) -> Layer:
        """Make `folder` the layer called `name`, and remove the least recently used ones that are over the bound."""
        description = _Description(paths, str(made_at), await run_sync(tree_size, folder))
        (folder / _DESCRIPTION).write_bytes(msgspec.json.encode(description))
        folder.rename(self._session.layers / name)
        self._add(name, description)
        with self.holding(name):
            await run_sync(remove_large, self._retire_excess())
        return self._layers[name]

    def _add(self, name: str, description: _Description) -> None:
        folder = str(self._session.layers / name)
        self._layers[name] = Layer(folder=folder, paths=description.paths, made_at=description.made_at)
        self._sizes[name] = description.size

    def _retire_excess(self) -> list[Path]:
        """Take out the layers that do not fit and that no workspace uses. Return their folders, to be removed."""
        if sum(self._sizes.values()) <= self._max_bytes:
            return []
        needed = {*self._held, *names_in_use(self._session)}
        retired = []
        for name in [name for name in self._sizes if name not in needed]:
            if sum(self._sizes.values()) <= self._max_bytes:
                break
            del self._sizes[name]
            folder = Path(self._layers.pop(name).folder)
            retired.append(folder.rename(self._unfinished_folder()))
        return retired

    def _unfinished_folder(self) -> Path:
        return self._session.layers / f"{_UNFINISHED}{os.urandom(6).hex()}"


def names_in_use(session: SessionFolder) -> set[str]:
    """Return the names of the layers that the session's worktrees stand on."""
    names: set[str] = set()
    for workspace in session.work.glob("*"):
        # A workspace may be made or removed meanwhile. One that is being made holds its layers in another way.
        with suppress(OSError, msgspec.DecodeError):
            names.update(Path(layer.folder).name for layer in Environment.of(workspace).layers)
    return names


def remove_unused_layers(session: SessionFolder) -> None:
    """Remove the layers of a session that is not running, except those beneath a worktree that was kept."""
    needed = names_in_use(session)
    unused = [folder for folder in session.layers.glob("*") if folder.name not in needed]
    for folder in unused:
        (folder / _DESCRIPTION).unlink(missing_ok=True)
    remove_large(unused)
    with suppress(OSError):
        session.layers.rmdir()


def _read_description(folder: Path) -> _Description | None:
    if folder.name.startswith(_UNFINISHED):
        return None
    try:
        return msgspec.json.decode((folder / _DESCRIPTION).read_bytes(), type=_Description)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
