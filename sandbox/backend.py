"""What the ways of confining a process have in common."""

from typing import NamedTuple, Protocol

import psutil

from ramet.sandbox.policy import Spec
from ramet.sandbox.sockets import HostSocket


class SandboxError(Exception):
    """No sandbox could be started. The text says why, and how to fix it if that is known."""


class Load(NamedTuple):
    """What a sandbox uses, or may use."""

    tasks: int  # processes and their threads
    memory: int  # bytes


class Backend(Protocol):
    """A way of running a process under a `Spec`."""

    @property
    def name(self) -> str: ...

    @property
    def mounts(self) -> bool:
        """Whether the back end has namespaces: a folder can appear at another path, and the loopback is private."""

    @property
    def overlay(self) -> bool:
        """Whether a mount can be copy-on-write."""

    def sockets_to_mask(self, spec: Spec) -> list[HostSocket]:
        """Return the host's sockets that only a mask would keep the sandbox from."""

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        """Return the command line. With `mounts`, it writes `{"child-pid": N}` to `info_fd` and closes it."""

    def entry(self, spec: Spec) -> dict[str, object]:
        """Return the steps that `helpers/entry.py` must take from inside the sandbox."""

    def kill(self, root: psutil.Process) -> list[psutil.Process]:
        """Kill the sandbox whose first process is `root`. Once the returned processes are gone, all are."""

    def load(self, root: psutil.Process, *, exact: bool) -> Load:
        """Measure what the sandbox uses. Without `exact`, which is slower, shared memory counts for each process."""
