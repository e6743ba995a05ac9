"""A child's private git directories, which borrow the user's objects: the repository's, submodules' and Git LFS's."""

from collections.abc import Mapping
from pathlib import Path

from ramet.sandbox.policy import FIXED, Mount
from ramet.supervisor.git import filters
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import private_git
from ramet.supervisor.worktrees.contents import Contents


class GitDirectories:
    """The template from which each workspace's git directories are made, and the mounts that they depend on."""

    def __init__(self, contents: Contents, settings: Settings, empty_folder: Path, *, can_mount: bool) -> None:
        self.mounts: list[Mount] = []
        self.submodules: list[list[str]] = []  # as `Layout.submodules` lists them
        self.large_files: str | None = None  # where a child sees the user's Git LFS objects
        self._empty_folder = empty_folder
        self._can_mount = can_mount
        self._submodule_files: dict[str, dict[str, bytes]] = {}  # by git directory

        repo = contents.repo
        config = filters.config(repo, settings.skip_filters) | {"core.sparseCheckout": str(contents.sparse is not None)}
        self.files = private_git.template(repo, self._mount_object_stores(repo), contents.placed, config)
        if contents.sparse is not None:
            self.files["info/sparse-checkout"] = contents.sparse
        self._add_submodules(contents)
        if contents.large_files:
            # Git LFS looks for objects in `lfs` beside each store that a repository borrows from.
            self.large_files = str(self._mount(contents.large_files, FIXED / "objects" / "lfs" / "objects"))

    def configure(self, settings: Mapping[str, str]) -> None:
        """Add settings to every git directory that is made from here on."""
        for files in (self.files, *self._submodule_files.values()):
            files["config"] += private_git.config_entries(settings)

    def create(self, folder: Path, commit: str) -> None:
        """Make a git directory in `folder`, detached at `commit`, with those of the submodules inside it."""
        private_git.create(folder, self.files, commit)
        for name, files in self._submodule_files.items():
            private_git.create(folder / name, files, "ref: refs/heads/unborn")

    def _add_submodules(self, contents: Contents) -> None:
        folders: dict[str, str] = {}
        for path, submodule in contents.submodules.items():
            folder = _submodule_folder(path, folders)
            folders[path] = folder
            stores = self._mount_object_stores(submodule)
            excluded = [name.removeprefix(f"{path}/") for name in contents.placed if name.startswith(f"{path}/")]
            self._submodule_files[folder] = private_git.template(submodule, stores, excluded)
            self.submodules.append([path, folder, *map(str, stores)])

    def _mount_object_stores(self, repo: Repository) -> list[Path]:
        """Mount each store that `repo` reads, and return where a child sees them."""
        targets = []
        for store in private_git.object_folders(repo):
            target = self._mount(store, FIXED / "objects" / str(len(self.mounts)))
            targets.append(target)
            # The stores name each other by host paths. The private directory lists them all instead.
            if self._can_mount and (store / "info" / "alternates").exists():
                self.mounts.append(Mount(self._empty_folder, target / "info"))
        return targets

    def _mount(self, source: Path, target: Path) -> Path:
        if not self._can_mount:
            target = source
        self.mounts.append(Mount(source, target))
        return target


def _submodule_folder(path: str, earlier: dict[str, str]) -> str:
    """Return where git itself would put the git directory of the submodule at `path`. `git mv` counts on that."""
    enclosing = [other for other in earlier if path.startswith(f"{other}/")]
    if not enclosing:
        return f"modules/{path}"
    parent = max(enclosing, key=len)
    return f"{earlier[parent]}/modules{path.removeprefix(parent)}"
