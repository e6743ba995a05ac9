"""Choosing the kind of workspace for a child or a check."""

from collections.abc import Callable
from functools import partial

from ramet.supervisor.log.task import Attempt
from ramet.supervisor.worktrees.environments import Environments
from ramet.supervisor.worktrees.in_place import InPlaceWorkspace
from ramet.supervisor.worktrees.installs import Installs
from ramet.supervisor.worktrees.keeping_builds import keep_build
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import Workspace, WorkspaceOptions

OpenRemote = Callable[[str, WorkspaceOptions], Workspace]

_DEFAULTS = WorkspaceOptions()


class WorkspaceFactory:
    """Opens a session's workspaces. Opening one makes no files, so it also finds what a dead supervisor left."""

    def __init__(self, resources: WorkspaceResources, *, has_checkout: bool = True) -> None:
        self._resources = resources
        self.warm = resources.warm
        self.keep_build = partial(keep_build, resources)
        self.installs = Installs(resources, has_checkout=has_checkout)
        self._environments = Environments(resources, self.installs)
        self._open_remote: OpenRemote | None = None

    def use_cluster(self, open_remote: OpenRemote) -> None:
        """Place movable workspaces on a cluster, once the session has joined it."""
        self._open_remote = open_remote

    def for_attempt(self, attempt: Attempt, options: WorkspaceOptions = _DEFAULTS) -> Workspace:
        return self.open(str(attempt.number), options)

    def for_check(self, number: int, options: WorkspaceOptions = _DEFAULTS) -> Workspace:
        return self.open(f"check-{number}", options)

    def open(self, name: str, options: WorkspaceOptions) -> Workspace:
        if self._resources.repo.in_place:
            return InPlaceWorkspace(self._resources, name, options)
        local = LocalWorkspace(self._resources, name, options, partial(self._environments.for_commit, options))
        # Files that a crash left on this machine are taken up here.
        if options.movable and self._open_remote and not local.exists:
            return self._open_remote(name, options)
        return local
