"""What each workspace's sandbox is shown, and where."""

import os
from pathlib import Path

from ramet.sandbox import policy
from ramet.sandbox.backend import Backend
from ramet.sandbox.caches import Caches
from ramet.sandbox.interpreter import interpreter
from ramet.sandbox.policy import FIXED, Access, Mount, Spec
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.git_directories import Borrowing
from ramet.supervisor.worktrees.contents import Contents
from ramet.supervisor.worktrees.worker_code import BOOTSTRAP


class MountPlan:
    """Each `folder` is a workspace's, as `Site` lays it out."""

    def __init__(
        self,
        backend: Backend,
        session: SessionFolder,
        settings: Settings,
        contents: Contents,
        access_policy: AccessPolicy,
        borrowing: Borrowing,
    ) -> None:
        repo = self._repo = contents.repo
        self._backend = backend
        self._session = session
        self._contents = contents
        self._access_policy = access_policy
        self._borrowing = borrowing
        self._shared = self._mount(session.shared, FIXED / "shared")
        self._python = interpreter(backend, access_policy.hidden, [] if repo.in_place else [repo.root])
        self._tools = tuple(mount for mount in policy.tool_mounts() if not mount.target.is_relative_to(repo.root))
        own_places = [repo.root, session.path, *access_policy.places([*settings.writable, *settings.hidden])]
        self._caches = Caches(overlay=backend.overlay, avoid=own_places)

    def skill_folder(self, skill: e.Skill) -> Path:
        return self._shared.target / "skills" / skill.name

    def tree(self, folder: Path) -> Mount:
        """At the repository's own path, so that editable installs and build caches lead to the child's code."""
        return self._mount(self._repo.root if self._repo.in_place else folder / "tree", self._repo.root, Access.WRITE)

    def temp(self, folder: Path) -> Mount:
        return self._mount(folder / "tmp", Path("/tmp").resolve(), Access.WRITE)

    def home(self, line: int) -> Mount:
        """Where another vendor's agent keeps its settings and its conversation, from one attempt to the next."""
        return self._mount(self._session.path / "homes" / str(line), FIXED / "home", Access.WRITE)

    def safe_to_reenter(self, folder: Path, access: e.Access) -> bool:
        """Older bubblewraps follow symlinks as they make mount points, and a child may have left one on the way."""
        mounts = sorted(self.spec(folder, access).mounts, key=lambda mount: len(mount.target.parts))
        for number, inner in enumerate(mounts):
            outer = next(
                (mount for mount in reversed(mounts[:number]) if inner.target.is_relative_to(mount.target)), None
            )
            if outer and outer.access is Access.WRITE:
                point = (outer.upper or outer.source) / inner.target.relative_to(outer.target)
                blocked = any(os.path.isfile(above) for above in point.parents)
                if (
                    os.path.realpath(point) != str(point)
                    or blocked
                    or (outer.target == self._repo.root and not point.exists())
                ):
                    return False
        return True

    def spec(self, folder: Path, access: e.Access | None, *, in_use: bool = False) -> Spec:
        """A sandbox without `access` only moves or saves files, and mounts nothing where a child could write.

        Two overlays cannot write to one upper folder, so it gets only a view of one that is `in_use`.
        """
        root, temp = self._repo.root, self.temp(folder)
        tree = self.tree(folder)
        git = self._mount(folder / "git", FIXED / "git", Access.WRITE)
        upper = []
        if (folder / "overlaid").exists():
            upper = [Mount(tree.source, FIXED / "upper")]
            tree, git = (
                Mount(
                    self._shared.source / "base" / name,
                    own.target,
                    Access.WRITE,
                    None if in_use else folder / "layers" / name,
                    own.source,
                )
                for name, own in (("tree", tree), ("git", git))
            )
        mounts = [tree, *upper, self._shared, *self._python.mounts, *self._tools]
        # Without mounts the user's own git follows `.git` to the private directory, and must find no command there.
        frozen = [tree.source / ".git", *(git.source / name for name in ("config", "hooks", "commondir"))]
        if self._repo.in_place:
            frozen = [root / ".ramet"]
            mounts += [Mount(path, path) for path in frozen if path.is_dir() and not path.is_symlink()]
        else:
            # The store of Git LFS exists only once it has an object.
            mounts += [git, *(mount for mount in self._borrowing.mounts if mount.source.exists())]
        if access or not self._backend.mounts:
            mounts += [temp]
        if access:
            mounts += [
                *self._caches.mounts(folder / "layers"),
                *self._access_policy.mounts(access),
                *self._in_tree(folder),
            ]
        env = policy.environment(temp.target) | self._caches.environment(temp.target)
        extra = [tree.target / name for name in (".venv/bin", "node_modules/.bin") if (root / name).is_dir()]
        env["PATH"] = os.pathsep.join([env["PATH"], *map(str, extra)])
        env |= {"GIT_CONFIG_GLOBAL": str(self._shared.target / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}
        return Spec(
            (
                *self._python.argv,
                "-c",
                BOOTSTRAP,
                str(git.target),
                str(self._shared.target),
                str(upper[0].target) if upper else "",
            ),
            tree.target,
            env,
            tuple(mounts),
            self._access_policy.hidden,
            tuple(frozen),
            sockets=self._access_policy.writable(access) if access else (),
            whole_network=bool(access) and self._access_policy.whole_network,
        )

    def _mount(self, source: Path, target: Path, access: Access = Access.READ) -> Mount:
        return Mount(source, target if self._backend.mounts else source, access)

    def _in_tree(self, folder: Path) -> list[Mount]:
        if not self._backend.mounts or self._repo.in_place:
            return []
        mounts = [Mount(self._shared.source / "gitfile", self._repo.root / ".git")]
        for number, path in enumerate(self._contents.dependencies):
            place, target = folder / "tree" / path, self._repo.root / path
            if os.path.realpath(place) == str(place) and place.is_dir():
                mounts.append(Mount(target.resolve(), target, layer=folder / "layers" / str(number)))
        return mounts
