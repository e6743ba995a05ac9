"""How each child's private git directories borrow the user's objects: the repository's, submodules' and Git LFS's."""

from pathlib import Path

from ramet.ipc.messages import Layout
from ramet.sandbox.policy import FIXED, Mount
from ramet.supervisor.git import filters
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import private_git
from ramet.supervisor.worktrees.contents import Contents


class Borrowing:
    def __init__(self, contents: Contents, settings: Settings, empty: Path, *, mounts: bool, overlay: bool) -> None:
        """`empty` is an empty folder."""
        self.mounts: list[Mount] = []
        self._empty = empty
        self._movable = mounts
        repo, withheld = contents.repo, [*contents.dependencies, *contents.copies]
        extra = filters.config(repo, settings.skip_filters) | {"core.sparseCheckout": str(contents.sparse is not None)}
        self.files = private_git.template(repo, self._borrow(repo), withheld, extra)
        if contents.sparse is not None:
            self.files["info/sparse-checkout"] = contents.sparse

        self._modules: dict[str, dict[str, bytes]] = {}
        submodules = []
        folders: dict[str, str] = {}
        for path, inner in contents.submodules.items():
            # Where git itself would put it, which `git mv` counts on.
            above = max((other for other in folders if path.startswith(f"{other}/")), key=len, default=None)
            folders[path] = f"{folders[above]}/modules{path.removeprefix(above)}" if above else f"modules/{path}"
            stores = self._borrow(inner)
            inside = [name.removeprefix(f"{path}/") for name in withheld if name.startswith(f"{path}/")]
            self._modules[folders[path]] = private_git.template(inner, stores, inside)
            submodules.append([path, folders[path], *map(str, stores)])

        large_files = None
        if contents.large_files:
            # Git LFS looks for objects in `lfs` beside each store that a repository borrows from.
            large_files = str(self._show(contents.large_files, FIXED / "objects" / "lfs" / "objects"))
        sparse = contents.sparse is not None
        self.layout = Layout(
            withheld,
            submodules,
            large_files,
            sparse,
            repo.in_place,
            settings.max_output,
            overlay and bool(contents.dependencies),
        )

    def create(self, folder: Path, commit: str) -> None:
        private_git.create(folder, self.files, commit)
        for name, files in self._modules.items():
            private_git.create(folder / name, files, "ref: refs/heads/unborn")

    def _borrow(self, repo: Repository) -> list[Path]:
        shown = []
        for store in private_git.object_folders(repo):
            shown.append(self._show(store, FIXED / "objects" / str(len(self.mounts))))
            # The stores name each other by host paths. The private directory lists them all instead.
            if self._movable and (store / "info" / "alternates").exists():
                self.mounts.append(Mount(self._empty, shown[-1] / "info"))
        return shown

    def _show(self, source: Path, target: Path) -> Path:
        self.mounts.append(Mount(source, target if self._movable else source))
        return self.mounts[-1].target
