"""Installing what trees declare, once for each set of declarations."""

import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import trio
from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.dependencies.declarations import Declarations
from ramet.supervisor.dependencies.drift import drift
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.install_errors import CannotInstall, InstallFailed
from ramet.supervisor.worktrees.install_run import NAME_PREFIX, InstallRun
from ramet.supervisor.worktrees.install_verdicts import failing_without_the_work, for_unknown_tool
from ramet.supervisor.worktrees.layers import Layer
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources

T = TypeVar("T")

# For this long, whoever needs the same declarations gets the same answer, and does not wait for another try.
_OBSTACLE_SECONDS = 30


class _Obstacle(Struct, frozen=True):
    error: CannotInstall
    until: float


class Installs:
    """The installs and relocks of one session on one machine."""

    def __init__(self, resources: WorkspaceResources, *, has_checkout: bool = True) -> None:
        """A cluster's node has no checkout. What it has installed is taken to be what the base declares."""
        settings = resources.settings
        self.enabled = settings.install != "none" and not resources.repo.in_place
        self._resources = resources
        self._has_checkout = has_checkout
        self._declarations = Declarations(
            resources.repo, resources.base, settings.install, resources.contents.dependencies
        )
        self._turns: dict[str, trio.Lock] = defaultdict(trio.Lock)  # by the name of the layer
        self._limiter = trio.CapacityLimiter(resources.start_limiter.total_tokens)
        self._obstacles: dict[str, _Obstacle] = {}
        # A script that the install runs is no part of the key, so a failure holds only for its commit.
        self._failures: dict[tuple[str, str], InstallFailed] = {}
        self._drifted: dict[str, bool] = {}  # by the key of a project in the user's checkout
        self._locked: set[str] = set()  # the keys whose lock files are known to fit their manifests

    async def declared(self, commit: str) -> tuple[Project, ...]:
        """Return the projects of a commit."""
        return await run_sync(self._declarations.of_commit, commit)

    async def counterpart(self, project: Project, commit: str) -> Project | None:
        """Return the same project as another commit declares it, if it does."""
        return _find(project, await self.declared(commit))

    def may_be_changed_by(self, paths: list[str]) -> bool:
        """Return whether a change to these files could change what a tree declares."""
        return self.enabled and self._declarations.touched(paths)

    async def changed(self, old: str, new: str) -> list[Project]:
        """Return the projects of `new` whose declarations differ from those in `old`."""
        if not self.enabled or old == new:
            return []
        if not self.may_be_changed_by(await run_sync(self._resources.repo.changed_files, old, new)):
            return []
        return _differing(await self.declared(new), await self.declared(old))

    async def needed(self, commit: str) -> list[Project]:
        """Return the projects of `commit` for which the user's own dependency folders will not do."""
        projects = await self.declared(commit) if self.enabled else ()
        if not projects:
            return []
        differing = _differing(projects, await self._installed_by_user())
        return [project for project in differing if project.has_dependencies]

    async def withdrawn(self, commit: str) -> tuple[str, ...]:
        """Return the user's dependency folders that belong to a project which `commit` does not have."""
        if not self.enabled or not self._resources.contents.dependencies:
            return ()
        projects = await self.declared(commit)
        users = await self._users_projects()
        gone = [project for project in users if project.has_dependencies and not _find(project, projects)]
        still_made = {path for project in projects for path in project.outputs}
        return tuple(path for project in gone for path in project.outputs if path not in still_made)

    @contextmanager
    def holding(self, project: Project) -> Iterator[None]:
        """Keep the project's layer on disk for as long as this is entered."""
        with self._resources.layers.holding(_layer_name(project)):
            yield

    async def install(self, project: Project, commit: str) -> Layer:
        """Return the layer for a project of `commit`, and make it if there is none."""
        if project.needs_command:
            raise for_unknown_tool(project)
        name = _layer_name(project)
        async with self._turns[name]:
            if layer := self._resources.layers.get(name):
                return layer
            return await self._run(name, project, commit, lambda run: run.install(name))

    async def relock(self, project: Project, commit: str) -> str | None:
        """Return the tree of `commit` with the project's lock files made again, or None if they stay the same."""
        if project.key in self._locked or project.relock is None:
            return None
        tree = await self._run(f"relock-{project.key}", project, commit, InstallRun.relock)
        if tree != await run_sync(self._resources.repo.tree, commit):
            return tree
        self._locked.add(project.key)
        return None

    async def require_it_works_on(self, commit: str, project: Project, *, relock: bool) -> None:
        """After a failure on some work, raise `CannotInstall` if the same fails on `commit`, which lacks that work."""
        before = await self.counterpart(project, commit)
        if before is None:
            return
        try:
            # That the network is missing there says nothing against the failure on the work.
            with suppress(CannotInstall):
                if relock:
                    await self.relock(before, commit)
                elif before.steps:
                    await self.install(before, commit)
        except InstallFailed as failure:
            raise failing_without_the_work(project, commit, failure) from None

    async def remove_leftovers(self) -> None:
        """Remove the workspaces of the installs that a dead supervisor was running."""
        for folder in self._resources.session.work.glob(f"{NAME_PREFIX}*"):
            await LocalWorkspace(self._resources, folder.name).destroy()

    async def _run(self, name: str, project: Project, commit: str, job: Callable[[InstallRun], Awaitable[T]]) -> T:
        async with self._limiter:
            obstacle = self._obstacles.get(name)
            if obstacle and trio.current_time() < obstacle.until:
                raise obstacle.error
            if failure := self._failures.get((name, commit)):
                raise failure
            run = InstallRun(self._resources, project, commit, own_config=await self._has_own_config(project))
            try:
                return await job(run)
            except CannotInstall as error:
                self._obstacles[name] = _Obstacle(error, trio.current_time() + _OBSTACLE_SECONDS)
                raise
            except InstallFailed as error:
                self._failures[name, commit] = error
                raise

    async def _has_own_config(self, project: Project) -> bool:
        """Return whether the tool is configured as in the user's checkout or in the commit that they started from."""
        theirs = [*await self._users_projects(), *await self.declared(self._resources.base)]
        return any(other.config_key == project.config_key for other in theirs)

    async def _installed_by_user(self) -> tuple[Project, ...]:
        """Return the checkout's projects, without those whose folders are out of date if Ramet can do better."""
        projects = await self._users_projects()
        if not self._has_checkout:
            return projects
        out_of_date = [project for project in projects if await self._has_drifted(project)]
        if not out_of_date or not self._resources.settings.install_network:
            return projects
        # The user's own command installs for all the others.
        return tuple(project for project in projects if project not in out_of_date and project.tool != "install")

    async def _has_drifted(self, project: Project) -> bool:
        """Return whether the user has other versions installed than they declare, and tell them the first time."""
        resources = self._resources
        async with self._turns[f"drift-{project.key}"]:
            if project.key not in self._drifted:
                found = await run_sync(drift, resources.repo.root, project)
                self._drifted[project.key] = found is not None
                if found:
                    await resources.record(e.Noticed(_drift_notice(found, resources.settings)))
        return self._drifted[project.key]

    async def _users_projects(self) -> tuple[Project, ...]:
        if self._has_checkout:
            return await run_sync(self._declarations.of_checkout)
        return await self.declared(self._resources.base)


def _drift_notice(found: str, settings: Settings) -> str:
    opening = f"Your {one_line(found, 300)} as your checkout declares."
    if settings.install_network:
        return f"{opening} Children and checks get a fresh install instead."
    return f"{opening} Checks run on what you have. Install your dependencies again, or set install_network."


def _find(project: Project, others: tuple[Project, ...]) -> Project | None:
    return next((other for other in others if (other.tool, other.folder) == (project.tool, project.folder)), None)


def _differing(projects: tuple[Project, ...], others: tuple[Project, ...]) -> list[Project]:
    known = {(other.tool, other.folder, other.key) for other in others}
    return [project for project in projects if (project.tool, project.folder, project.key) not in known]


def _layer_name(project: Project) -> str:
    made_from = repr((project.folder, project.key, project.steps, project.outputs))
    return f"{project.tool}-{hashlib.sha256(made_from.encode()).hexdigest()[:16]}"
