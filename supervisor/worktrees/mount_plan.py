"""What each workspace's sandbox is shown, and where."""

import os
from pathlib import Path

from ramet.sandbox import policy, scratch
from ramet.sandbox.backend import Backend
from ramet.sandbox.interpreter import interpreter
from ramet.sandbox.policy import FIXED, Access, Mount, Spec
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.contents import Contents
from ramet.supervisor.worktrees.git_directories import GitDirectories
from ramet.supervisor.worktrees.installed_copies import has_copy_of_project
from ramet.supervisor.worktrees.layers import Environment
from ramet.supervisor.worktrees.lending import Lending
from ramet.supervisor.worktrees.loans import LOANS_FILE
from ramet.supervisor.worktrees.package_caches import PackageCaches
from ramet.supervisor.worktrees.search_path import TrustedPath, project_variables
from ramet.supervisor.worktrees.worker_code import BOOTSTRAP


class MountPlan:
    """Builds the `Spec` of each sandbox in a session. Each `folder` is a workspace's, as `layout.py` describes it."""

    def __init__(
        self,
        backend: Backend,
        session: SessionFolder,
        settings: Settings,
        contents: Contents,
        access_policy: AccessPolicy,
        git_directories: GitDirectories,
    ) -> None:
        repo = contents.repo
        self._repo = repo
        self._backend = backend
        self._session = session
        self._access_policy = access_policy
        self._git_directories = git_directories
        self._shared = self._mount(session.shared, FIXED / "shared")
        self._temp_target = Path("/tmp").resolve()
        self._python = interpreter(backend, access_policy.hidden, [] if repo.in_place else [repo.root])
        self._tools = tuple(mount for mount in policy.tool_mounts() if not mount.target.is_relative_to(repo.root))
        self.caches = PackageCaches(backend, session, settings, repo, access_policy)
        changeable = [repo.root, *self.caches.users_folders, *access_policy.resolve(settings.writable)]
        self._users_path = policy.search_path()
        self._trusted_path = TrustedPath(self._users_path, changeable)
        self.lending = Lending(contents, backend)

    def skill_folder(self, skill: e.Skill) -> Path:
        """Return where a child sees its copy of a skill."""
        return self._shared.target / "skills" / skill.name

    def shared_file(self, name: str) -> Path:
        """Return where a child sees a file of the session's shared folder."""
        return self._shared.target / name

    def tree(self, folder: Path) -> Mount:
        """Return the worktree's mount.

        It is at the repository's own path, so that editable installs and build caches lead to the child's code.
        """
        source = self._repo.root if self._repo.in_place else folder / "tree"
        return self._mount(source, self._repo.root, Access.WRITE)

    def temp(self, folder: Path) -> Mount:
        """Return the mount of the workspace's private temp folder."""
        return self._mount(folder / "tmp", self._temp_target, Access.WRITE)

    def home(self, line: int) -> Mount:
        """Return the mount in which an external agent keeps its settings and conversation between attempts."""
        return self._mount(self._session.path / "homes" / str(line), FIXED / "home", Access.WRITE)

    def safe_to_reenter(self, folder: Path, access: e.Access) -> bool:
        """Return whether a new sandbox can be started on files that a child has used.

        Older bubblewraps follow symlinks as they make mount points, and a child may have left one on the way.
        """
        mounts = sorted(self.spec(folder, access).mounts, key=lambda mount: len(mount.target.parts))
        for number, inner in enumerate(mounts):
            enclosing = [mount for mount in mounts[:number] if inner.target.is_relative_to(mount.target)]
            if enclosing and not self._mount_point_is_safe(inner, enclosing[-1]):
                return False
        return True

    def spec(self, folder: Path, access: e.Access | None, *, in_use: bool = False) -> Spec:
        """Return the sandbox for the workspace in `folder`.

        A sandbox without `access` only moves or saves files, and mounts nothing where a child could write.
        Two overlays cannot write to one upper folder, so it gets only a view of one that is `in_use`.
        """
        environment = Environment.of(folder)
        temp = self.temp(folder)
        tree = self.tree(folder)
        git = self._mount(folder / "git", FIXED / "git", Access.WRITE)
        if (folder / "overlaid").exists():
            upper = Mount(tree.source, FIXED / "upper")
            tree = self._over_base(folder, "tree", tree, in_use=in_use)
            git = self._over_base(folder, "git", git, in_use=in_use)
            mounts = [tree, upper]
            upper_path = str(upper.target)
        else:
            mounts = [tree]
            upper_path = ""
        mounts += [self._shared, *self._python.mounts, *self._tools]

        if self._repo.in_place:
            frozen = [self._repo.root / ".ramet"]
            mounts += [Mount(path, path) for path in frozen if path.is_dir() and not path.is_symlink()]
        else:
            # Without mounts the user's own git follows `.git` to the private directory, and must find no command there.
            frozen = [tree.source / ".git", git.source / "config", git.source / "hooks", git.source / "commondir"]
            mounts.append(git)
            # The store of Git LFS exists only once it has an object, and the user may remove that of a submodule.
            mounts += [mount for mount in self._git_directories.mounts if os.path.isdir(mount.source)]
        loans_path = ""
        if (folder / LOANS_FILE).exists():
            loans = self._mount(folder / LOANS_FILE, FIXED / LOANS_FILE)
            mounts.append(loans)
            mounts += self.lending.mounts_for_saving(folder, has_mounts_in_tree=access is not None)
            loans_path = str(loans.target)
        if access or not self._backend.mounts:
            mounts.append(temp)
        if access:
            mounts += self.caches.mounts(folder, temp.target, environment)
            mounts += self._access_policy.mounts(access)
            if self._backend.mounts:
                mounts += self._access_policy.cleaned_mounts(self._session.shared, access)
            mounts += self._mounts_in_tree(folder, environment)
        return Spec(
            argv=(
                *self._python.argv,
                "-c",
                BOOTSTRAP,
                str(git.target),
                str(self._shared.target),
                upper_path,
                loans_path,
            ),
            cwd=tree.target,
            env=self._variables(folder, environment, access),
            mounts=tuple(mounts),
            hidden=self._access_policy.hidden,
            frozen=tuple(frozen),
            sockets=self._access_policy.writable(access) if access else (),
            whole_network=bool(access) and self._access_policy.whole_network,
        )

    def _mount_point_is_safe(self, inner: Mount, outer: Mount) -> bool:
        if outer.access is not Access.WRITE:
            return True
        point = (outer.upper or outer.source) / inner.target.relative_to(outer.target)
        if os.path.realpath(point) != str(point):
            return False
        if any(os.path.isfile(parent) for parent in point.parents):
            return False
        return outer.target != self._repo.root or os.path.exists(point)

    def _over_base(self, folder: Path, name: str, own: Mount, *, in_use: bool) -> Mount:
        """Return an overlay of the workspace's `own` folder over the base's folder of that name."""
        return Mount(
            source=self._shared.source / "base" / name,
            target=own.target,
            access=Access.WRITE,
            layer=None if in_use else folder / "layers" / name,
            upper=own.source,
        )

    def _variables(self, folder: Path, environment: Environment, access: e.Access | None) -> dict[str, str]:
        temp = self.temp(folder).target
        env = policy.environment(temp) | self.caches.variables(folder, temp, environment)
        env["PATH"] = os.pathsep.join(self._users_path)
        env = project_variables(env, self._repo.root, self.tree(folder).target, self.lending.sources(environment))
        if not self._backend.mounts:
            env |= scratch.variables(temp)
        if self._backend.mounts and os.geteuid() == 0:
            # Root's tar would give files to the owners that the archive names, and the sandbox has no other users.
            env["TAR_OPTIONS"] = "--no-same-owner"
        env["RAMET_WORKER_PATH"] = self._trusted_path.without(map(Path, access.writable if access else ()))
        is_offline = not (self._access_policy.whole_network or (access and access.network))
        if is_offline and not environment.downloads:
            env |= self._offline_uv(environment, has_active_virtualenv="VIRTUAL_ENV" in env)
        env["GIT_CONFIG_GLOBAL"] = str(self.shared_file("gitconfig"))
        env["GIT_CONFIG_NOSYSTEM"] = "1"
        return env

    def _offline_uv(self, environment: Environment, *, has_active_virtualenv: bool) -> dict[str, str]:
        """Return the variables with which `uv run` works without a network, and on the worktree's code."""
        lent = self.lending.sources(environment).values()
        virtualenvs = [source for source in lent if os.path.isfile(source / "pyvenv.cfg")]
        if not virtualenvs and not has_active_virtualenv:
            return {}
        checkouts = [self._repo.root, *(Path(layer.made_at) for layer in environment.layers)]
        if any(has_copy_of_project(virtualenv, checkouts) for virtualenv in virtualenvs):
            return {"UV_OFFLINE": "1"}
        # It would build the project again, since its files are new, and might not have the build backend.
        return {"UV_NO_SYNC": "1"}

    def _mount(self, source: Path, target: Path, access: Access = Access.READ) -> Mount:
        return Mount(source, target if self._backend.mounts else source, access)

    def _mounts_in_tree(self, folder: Path, environment: Environment) -> list[Mount]:
        """Return the mounts of the worktree's `.git` file and of its dependency folders."""
        if not self._backend.mounts or self._repo.in_place:
            return []
        git_file = Mount(self._shared.source / "gitfile", self._repo.root / ".git")
        return [git_file, *self.lending.mounts(folder, environment)]
