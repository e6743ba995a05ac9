"""Choosing the kind of workspace for a child or a check."""

from collections.abc import Callable
from functools import partial

from ramet.supervisor.log.task import Attempt
from ramet.supervisor.worktrees.environments import Environments
from ramet.supervisor.worktrees.in_place import InPlaceWorkspace
from ramet.supervisor.worktrees.keeping_builds import keep_build
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import Workspace, WorkspaceOptions

OpenRemote = Callable[[str, WorkspaceOptions], Workspace]

_DEFAULTS = WorkspaceOptions()


class WorkspaceFactory:
    """Opens a session's workspaces. Opening one makes no files, so it also finds what a dead supervisor left."""

    def __init__(self, resources: WorkspaceResources) -> None:
        self._resources = resources
        self.environments = Environments(resources)
        self.warm = resources.warm
        self.keep_build = partial(keep_build, resources)
        self._open_remote: OpenRemote | None = None

    def use_cluster(self, open_remote: OpenRemote) -> None:
        """Place movable workspaces on a cluster, once the session has joined it."""
        self._open_remote = open_remote

    def for_attempt(self, attempt: Attempt, options: WorkspaceOptions = _DEFAULTS) -> Workspace:
        return self._open(str(attempt.number), options)

    def for_check(self, number: int, options: WorkspaceOptions = _DEFAULTS) -> Workspace:
        return self._open(f"check-{number}", options)

    def _open(self, name: str, options: WorkspaceOptions) -> Workspace:
        if self._resources.repo.in_place:
            return InPlaceWorkspace(self._resources, name, options)
        local = LocalWorkspace(self._resources, name, options, partial(self.environments.for_commit, options))
        # Files that a crash left on this machine are taken up here.
        if options.movable and self._open_remote and not local.exists:
            return self._open_remote(name, options)
        return local
