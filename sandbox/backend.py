"""What the ways of confining a process have in common."""

from typing import NamedTuple, Protocol

import psutil

from ramet.sandbox.policy import Spec


class SandboxError(Exception):
    """No sandbox could be started. The text says why, and how to fix it if that is known."""


class Load(NamedTuple):
    tasks: int  # processes and their threads
    memory: int


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def mounts(self) -> bool:
        """Whether it has namespaces: a folder can appear at another path, and the loopback is private."""

    @property
    def overlay(self) -> bool:
        """Whether a mount can be copy-on-write."""

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        """The command line. With `mounts`, it writes `{"child-pid": N}` to `info_fd` and closes it."""

    def entry(self, spec: Spec) -> dict[str, object]:
        """What `helpers/entry.py` must do from inside."""

    def kill(self, root: psutil.Process) -> list[psutil.Process]:
        """Kill the sandbox whose first process is `root`. Once the returned processes are gone, all are."""

    def load(self, root: psutil.Process, *, exact: bool) -> Load:
        """What it uses now. Unless it is `exact`, which is slower, shared memory counts for each process."""
