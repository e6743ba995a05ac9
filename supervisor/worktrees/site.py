"""What all of a session's worktrees share, and the sandbox policy around each."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import trio

from ramet.sandbox import policy
from ramet.sandbox.backend import Backend
from ramet.sandbox.interpreter import interpreter
from ramet.sandbox.policy import FIXED, Access, Mount, Spec
from ramet.supervisor.errors import disk_is_full
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder, ramet_home
from ramet.supervisor.worktrees import private_git
from ramet.supervisor.worktrees.runtime import BOOTSTRAP, compile_worker


class Site:
    """A workspace's folder holds `tree`, its private `git` directory, and `tmp`."""

    def __init__(self, repo: Repository, backend: Backend, session: SessionFolder, dependencies: Sequence[str]) -> None:
        self.repo = repo
        self.backend = backend
        self.session = session
        self.dependencies = dependencies
        self.folder = session.work / "shared"
        # When a thousand children stop together, they are saved a few at a time.
        self.visits = trio.CapacityLimiter(2 * (os.cpu_count() or 1))
        self._shared = self._mount(self.folder, FIXED / "shared")
        self._objects = [
            self._mount(store, FIXED / "objects" / str(number))
            for number, store in enumerate(private_git.object_folders(repo))
        ]
        self.git_files = private_git.template(repo, [mount.target for mount in self._objects], dependencies)
        self._hidden = (*policy.credential_paths(), ramet_home(), repo.common)
        self._python = interpreter(backend, self._hidden, [repo.root])
        self._tools = tuple(mount for mount in policy.tool_mounts() if not mount.target.is_relative_to(repo.root))

    def prepare(self) -> None:
        self.session.work.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "empty").mkdir(parents=True, exist_ok=True)
        compile_worker(self.folder)
        (self.folder / "gitconfig").write_bytes(private_git.global_config(self.repo))
        (self.folder / "refs").write_bytes(self.git_files["packed-refs"])
        (self.folder / "gitfile").write_text(f"gitdir: {FIXED / 'git'}\n")

    def clear(self) -> None:
        """Remove what `prepare` made. A worktree that was kept stays."""
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.session.work.rmdir()

    def furnish(self, folder: Path, commit: str) -> None:
        """Add what the sandbox needs to a new, registered worktree."""
        private_git.create(folder / "git", self.git_files, commit)
        (folder / "tmp").mkdir()
        for path in self._dependencies_with_room(commit):
            place = folder / "tree" / path
            place.parent.mkdir(parents=True, exist_ok=True)
            if self.backend.mounts:
                place.mkdir()
            else:
                place.symlink_to(self.repo.root / path)
        if not self.backend.mounts:
            (folder / "tree" / ".git").write_bytes(b"gitdir: " + bytes(folder / "git") + b"\n")

    def ran_out_of_space(self, output: str) -> bool:
        """Whether a command that failed with this output should be excused."""
        return shutil.disk_usage(self.session.path).free < (1 << 30 if disk_is_full(output) else 1 << 18)

    def temp(self, folder: Path) -> Mount:
        return self._mount(folder / "tmp", Path("/tmp").resolve(), Access.WRITE)

    def safe_to_reenter(self, folder: Path) -> bool:
        """Older bubblewraps follow symlinks as they make mount points, and a child may have left one on the way."""
        mounts = sorted(self.spec(folder, for_work=True).mounts, key=lambda mount: len(mount.target.parts))
        for number, inner in enumerate(mounts):
            outer = next(
                (mount for mount in reversed(mounts[:number]) if inner.target.is_relative_to(mount.target)), None
            )
            if outer and outer.access is Access.WRITE:
                point = outer.source / inner.target.relative_to(outer.target)
                if os.path.realpath(point) != str(point) or not point.exists():
                    return False
        return True

    def spec(self, folder: Path, *, for_work: bool) -> Spec:
        """A sandbox that is not `for_work` only takes a snapshot, and mounts nothing where the child could write."""
        # At the repository's own path, so that editable installs and build caches lead to the child's code.
        tree = self._mount(folder / "tree", self.repo.root, Access.WRITE)
        git = self._mount(folder / "git", FIXED / "git", Access.WRITE)
        temp = self.temp(folder)
        mounts = [tree, git, self._shared, *self._objects, *self._python.mounts, *self._tools]
        if for_work or not self.backend.mounts:
            mounts += [temp, *self._dependency_mounts(folder)]
        if self.backend.mounts:
            mounts += self._masks(for_work)
        env = policy.environment(temp.target)
        extra = [tree.target / name for name in (".venv/bin", "node_modules/.bin") if (self.repo.root / name).is_dir()]
        env["PATH"] = os.pathsep.join([env["PATH"], *map(str, extra)])
        env |= {"GIT_CONFIG_GLOBAL": str(self._shared.target / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}
        arguments = (self._shared.target, git.target, self._shared.target / "refs")
        # Without mounts the user's own git follows `.git` to the private directory, and must find no command there.
        frozen = (tree.source / ".git", *(git.source / name for name in ("config", "hooks", "commondir")))
        argv = (*self._python.argv, "-c", BOOTSTRAP, *map(str, arguments))
        return Spec(argv, tree.target, env, tuple(mounts), self._hidden, frozen)

    def _mount(self, source: Path, target: Path, access: Access = Access.READ) -> Mount:
        return Mount(source, target if self.backend.mounts else source, access)

    def _dependencies_with_room(self, commit: str) -> list[str]:
        """Not those where the commit has a file or a symlink in the way."""
        spots = {path: {path, *map(str, PurePosixPath(path).parents[:-1])} for path in self.dependencies}
        if not spots:
            return []
        listed = self.repo.git("--literal-pathspecs", "ls-tree", "-z", commit, "--", *set().union(*spots.values()))
        taken = {entry.partition("\t")[2] for entry in listed.fields if " tree " not in entry.partition("\t")[0]}
        return [path for path in self.dependencies if not spots[path] & taken]

    def _dependency_mounts(self, folder: Path) -> list[Mount]:
        mounts = []
        for number, path in enumerate(self.dependencies):
            place = folder / "tree" / path
            if self.backend.mounts and (os.path.realpath(place) != str(place) or not place.is_dir()):
                continue
            source = (self.repo.root / path).resolve()
            target = self.repo.root / path if self.backend.mounts else source
            mounts.append(Mount(source, target, layer=folder / "layers" / str(number)))
        return mounts

    def _masks(self, for_work: bool) -> list[Mount]:
        # The borrowed stores name each other by host paths. The private directory lists them all instead.
        masks = [
            Mount(self.folder / "empty", store.target / "info")
            for store in self._objects
            if (store.source / "info" / "alternates").exists()
        ]
        return [*masks, Mount(self.folder / "gitfile", self.repo.root / ".git")] if for_work else masks
