"""The workspace seam: a place where one child works, and the sandboxed worker in it.

There are three implementations. `local.py` makes a git worktree on this machine, `in_place.py` uses the user's own
folder where there is no repository, and `cluster/remote.py` puts a worktree on another machine. Nothing outside them
reads a workspace's files.
"""

from collections.abc import Awaitable, Callable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Protocol, TypeVar

from msgspec import Struct, field

from ramet.ipc import messages as m
from ramet.sandbox.policy import Mount
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.transcript import SetupExited, SetupStarted
from ramet.supervisor.worktrees.denials import Denial
from ramet.supervisor.worktrees.network.egress import Service

R = TypeVar("R", bound=m.Reply)


class SetupFailed(TaskFailure):
    """The `setup` command failed. The workspace can still be used."""

    cause = Cause.SETUP


class Installing(Enum):
    """What a workspace gets if its commit declares other dependencies than the user's checkout does."""

    REQUIRED = auto()  # those that it declares, or else `create` raises `InstallFailed` or `CannotInstall`
    IF_POSSIBLE = auto()  # those that it declares, or else the user's
    NEVER = auto()
    AFRESH = auto()  # as REQUIRED, but they are installed even if the checkout declares the same


def ignore(_: object) -> None:
    """Do nothing, for an event that the caller has no use for."""


async def _ignore_async(_: object) -> None:
    pass


class WorkspaceOptions(Struct, frozen=True, kw_only=True):
    """How a workspace behaves for all of its life, and whom it tells of what happens in it."""

    read_only: bool = False  # the child cannot change the files once they are there
    restricted: bool = False  # `setup` does not run, and the child gets nothing that the settings grant
    movable: bool = False  # it may be placed on the cluster
    check: str | None = None  # the command whose verdict it is made for, if it is not a child's
    on_warming: Callable[[bool], None] = ignore  # given whether it waits for the base's build
    runs_setup: bool = True
    installing: Installing = Installing.IF_POSSIBLE
    on_installing: Callable[[], None] = lambda: None  # it has begun to wait for its dependencies
    on_not_installed: Callable[[str], None] = ignore  # given the reason for which it has the user's dependencies
    on_setup: Callable[[SetupStarted | SetupExited], Awaitable[None]] = _ignore_async
    on_placing: Callable[[], None] = lambda: None  # it has begun to wait for room on the cluster
    on_placed: Callable[[str], Awaitable[None]] = _ignore_async  # given the name of the node
    on_touched: Callable[[list[str]], None] = ignore  # given all the paths that a watched child has changed
    on_limit_exceeded: Callable[[str], None] = ignore  # given the reason for which its processes are being killed


class ExtraAccess(Struct, frozen=True):
    """What one worker gets beyond the settings: the user's grants, and what an external agent needs."""

    access: e.Access = field(default_factory=e.Access)
    mounts: tuple[Mount, ...] = ()
    services: Mapping[str, Service] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)


NO_EXTRA_ACCESS = ExtraAccess()


class Worker(Protocol):
    """The process inside a sandbox that runs commands and tools."""

    async def ask(
        self, request: m.Request, answer: type[R], *, within: float = ..., meanwhile: Callable[[m.Reply], None] = ...
    ) -> R:
        """Send `request` and wait for its `answer`. Other replies that the request allows go to `meanwhile`."""

    async def tell(self, request: m.OpenShell | m.Interrupt) -> None:
        """Send a request that has no answer. This may be done while `ask` is waiting."""


class Sandbox(Struct, frozen=True, kw_only=True):
    """A workspace's running sandbox."""

    worker: Worker
    root: Path  # the worktree, as the child sees it
    temp: Path  # the private temp folder, as the child sees it
    # Returns what the sandbox has stopped since the last call, given the output of a command if that failed.
    denials: Callable[[str], list[Denial]]
    # These three are known only on this machine.
    pid: int | None = None
    temp_outside: Path | None = None
    ports: Mapping[str, int] = field(default_factory=dict)  # where the child finds its extra services


class Workspace(Protocol):
    """A child's files, and the sandbox that runs on them from `create` or `reenter` until `stop`."""

    @property
    def exists(self) -> bool:
        """Whether there is anything to destroy. A dead supervisor may have left it."""

    @property
    def filled(self) -> bool:
        """Whether all of its files were put in place, so that it may hold work."""

    @property
    def node(self) -> str | None:
        """The name of the cluster's node that it is on, or None on this machine."""

    @property
    def sandbox(self) -> Sandbox | None:
        """The running sandbox, if there is one."""

    async def create(self, commit: str, temp_files: Mapping[str, bytes] = ..., extra: ExtraAccess = ...) -> None:
        """Fill it with `commit`, start a worker, and run `setup`."""

    async def reenter(self, extra: ExtraAccess) -> bool:
        """Start a new worker on the files that an earlier one left. Return False if that cannot be done safely."""

    async def stop(self) -> None:
        """Return when every process of the child is gone. This cannot be cancelled."""

    def release_room(self) -> None:
        """Let others have its share of a node, since its child only waits from here on."""

    async def snapshot(self, request: m.Snapshot, *, current: bool = False) -> m.Saved:
        """Bring the work into the user's object store. The caller puts it under a ref.

        If its node is lost, the last snapshot stands in, unless the caller needs the `current` files.
        """

    async def peek(self, request: m.Snapshot) -> m.Saved | None:
        """Take a snapshot without disturbing the child's own worker. Return None if there are no files."""

    async def read_artifacts(self, request: m.ReadArtifacts, receive: Callable[[m.Reply], None]) -> m.ArtifactsRead:
        """After `stop`, have a fresh worker send files of the child's to `receive`."""

    async def sync(self, saved: str, commit: str) -> None:
        """Move the files from `saved`, their latest snapshot, to `commit`."""

    def keep(self) -> Path:
        """Leave the files for the user, and return where they are."""

    async def destroy(self) -> None:
        """Stop the worker and remove the files. This cannot be cancelled."""


def running_sandbox(workspace: Workspace) -> Sandbox:
    """Return the sandbox of a workspace whose worker the caller has started."""
    assert workspace.sandbox, "no worker is running"
    return workspace.sandbox
