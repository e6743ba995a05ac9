"""What a worktree gets from the user's checkout, besides the files of its commit."""

import os
from pathlib import Path

from msgspec import Struct, field

from ramet.supervisor.git import checkout, filters
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing

_MAX_PATH_FILE_BYTES = 1 << 20


class Contents(Struct, frozen=True):
    """The dependency folders, copied files, submodules and sparse patterns that every worktree of a session gets."""

    repo: Repository
    dependencies: list[str] = field(default_factory=list)
    dependency_names: tuple[str, ...] = ()  # a layer's folder of such a name counts as a dependency folder too
    copies: list[str] = field(default_factory=list)
    submodules: dict[str, Repository] = field(default_factory=dict)
    sparse: bytes | None = None
    large_files: Path | None = None
    caveats: list[str] = field(default_factory=list)  # for the user and for agents

    @property
    def placed(self) -> list[str]:
        """The paths that Ramet puts into a worktree, and that never enter a commit."""
        return [*self.dependencies, *self.copies]

    def is_at_hand(self, path: str) -> bool:
        """Return whether the user's checkout still has a dependency folder or a copied file, and it can be read."""
        source = self.repo.root / path
        is_right_kind = os.path.isdir if path in self.dependencies else os.path.isfile
        return is_right_kind(source) and os.access(source, os.R_OK)

    def missing(self) -> list[str]:
        """Return what the user has removed since the session began."""
        placed = [path for path in self.placed if not self.is_at_hand(path)]
        submodules = [path for path, inner in self.submodules.items() if not os.path.isdir(inner.common / "objects")]
        return [*placed, *submodules]


def find_contents(repo: Repository, settings: Settings, *, mounts: bool) -> Contents:
    """Look through the user's checkout for what worktrees need of it."""
    if repo.in_place:
        return Contents(repo)
    dependencies = checkout.dependency_folders(repo, settings.dependencies)
    copies = checkout.ignored_files(repo, settings.copy, dependencies)
    submodules = checkout.submodules(repo)
    caveats = filters.caveats(repo, settings.skip_filters)
    present = {path: submodule for path, submodule in submodules.items() if submodule}
    for path, submodule in present.items():
        its_dependencies = checkout.dependency_folders(submodule, settings.dependencies)
        its_copies = checkout.ignored_files(submodule, settings.copy, its_dependencies)
        dependencies += [f"{path}/{name}" for name in its_dependencies]
        copies += [f"{path}/{name}" for name in its_copies]
        if filters.uses_large_files(submodule):
            caveats.append(f"The Git LFS files of the submodule {path} are pointers, without their content.")
    # A worktree of release 0.1.0 knows its overlays by their place in this list, which had only the named folders.
    dependencies.sort(key=lambda path: os.path.basename(path) not in settings.dependencies)
    if absent := [path for path in submodules if path not in present]:
        caveats.append(
            f"These submodules are empty: {listing(absent, 3)}. "
            "`git submodule update --init --recursive` in the user's checkout fills them."
        )
    if not mounts and (editable := _editable_installs(repo, dependencies)):
        caveats.append(
            f"{listing(editable, 3)} is an editable install, which imports the user's checkout and not a child's "
            "worktree, so tests may run on the wrong code. Use a virtual environment in the checkout, such as .venv, "
            "or set PYTHONPATH in the command, as in PYTHONPATH=src pytest."
        )
    with_lfs = "lfs" in filters.drivers(repo) - filters.skipped(repo, settings.skip_filters)
    return Contents(
        repo=repo,
        dependencies=dependencies,
        dependency_names=tuple(settings.dependencies),
        copies=copies,
        submodules=present,
        sparse=checkout.sparse_patterns(repo),
        large_files=filters.large_file_store(repo) if with_lfs else None,
        caveats=caveats,
    )


def _editable_installs(repo: Repository, dependencies: list[str]) -> list[str]:
    """Return the names of the files through which a Python environment imports from the user's checkout.

    A virtual environment among the dependency folders does not count, since its copy is relocated.
    """
    environments = [repo.root / path for path in dependencies]
    relocated = {os.path.realpath(folder) for folder in environments if os.path.isfile(folder / "pyvenv.cfg")}
    environments += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    found = set()
    for environment in environments:
        if os.path.realpath(environment) in relocated:
            continue
        for pattern in ("*.pth", "*.egg-link", "__editable__*.py"):
            for file in environment.glob(f"lib/python*/site-packages/{pattern}"):
                # The environment may lie in the checkout, so its own path is no sign of an editable install.
                if bytes(repo.root) in _start_of(file).replace(bytes(environment), b""):
                    found.add(file.name)
    return sorted(found)


def _start_of(file: Path) -> bytes:
    if not os.path.isfile(file):
        return b""
    with file.open("rb") as opened:
        return opened.read(_MAX_PATH_FILE_BYTES)
