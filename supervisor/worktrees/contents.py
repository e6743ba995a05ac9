"""What a worktree gets from the user's checkout, besides the files of its commit."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ramet.supervisor.git import checkout, filters
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees.disk import clone


@dataclass(frozen=True)
class Contents:
    repo: Repository
    dependencies: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    submodules: dict[str, Repository] = field(default_factory=dict)
    sparse: bytes | None = None
    large_files: Path | None = None
    caveats: list[str] = field(default_factory=list)  # for the user and for agents

    def place(self, tree: Path, commit: str, *, mounts: bool) -> None:
        """Into a tree with no link in the way. With `mounts`, a dependency folder needs only a mount point."""
        for path in self._with_room(commit):
            source, target = self.repo.root / path, tree / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if path not in self.dependencies:
                if source.is_file():
                    shutil.copy(source, target)
            elif mounts:
                target.mkdir(exist_ok=True)
            else:
                clone(source.resolve(), target)

    def _with_room(self, commit: str) -> list[str]:
        """Not those where the commit has a file or a symlink in the way."""
        spots = {path: {path, *map(str, PurePosixPath(path).parents[:-1])} for path in self.dependencies}
        if not spots:
            return self.copies
        listed = self.repo.git("--literal-pathspecs", "ls-tree", "-z", commit, "--", *set().union(*spots.values()))
        taken = {entry.partition("\t")[2] for entry in listed.fields if " blob " in entry.partition("\t")[0]}
        return [*(path for path in self.dependencies if not spots[path] & taken), *self.copies]


def survey(repo: Repository, settings: Settings, *, mounts: bool) -> Contents:
    if repo.in_place:
        return Contents(repo)
    dependencies = checkout.dependency_folders(repo, settings.dependencies)
    copies = checkout.ignored_files(repo, settings.copy, dependencies)
    submodules = checkout.submodules(repo)
    caveats = filters.caveats(repo, settings.skip_filters)
    for path, inner in submodules.items():
        if inner:
            its_own = checkout.dependency_folders(inner, settings.dependencies)
            copies += [f"{path}/{name}" for name in checkout.ignored_files(inner, settings.copy, its_own)]
            dependencies += [f"{path}/{name}" for name in its_own]
            if filters.uses_large_files(inner):
                caveats.append(f"The Git LFS files of the submodule {path} are pointers, without their content.")
    if absent := [path for path, inner in submodules.items() if inner is None]:
        caveats.append(
            f"These submodules are empty: {listing(absent, 3)}. "
            "`git submodule update --init --recursive` in the user's checkout fills them."
        )
    if not mounts and (editable := _editable_installs(repo, dependencies)):
        caveats.append(
            f"{listing(editable, 3)} is an editable install, which imports the user's checkout and not a child's "
            "worktree, so tests may run on the wrong code. Set PYTHONPATH in the command, as in PYTHONPATH=src pytest."
        )
    with_lfs = "lfs" in filters.drivers(repo) - filters.skipped(repo, settings.skip_filters)
    return Contents(
        repo,
        dependencies,
        copies,
        {path: inner for path, inner in submodules.items() if inner},
        checkout.sparse_patterns(repo),
        filters.large_file_store(repo) if with_lfs else None,
        caveats,
    )


def _editable_installs(repo: Repository, dependencies: list[str]) -> list[str]:
    environments = [repo.root / path for path in dependencies]
    environments += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    found = {
        file.name
        for environment in environments
        for pattern in ("*.pth", "*.egg-link", "__editable__*.py")
        for file in environment.glob(f"lib/python*/site-packages/{pattern}")
        if file.is_file() and bytes(repo.root) in file.read_bytes().replace(bytes(environment), b"")
    }
    return sorted(found)
