"""Telling whether a shortage of the machine is the cause of a failure, so that no task is blamed for it.

The supervisor's own errors say so by their type. What comes out of a sandbox is only text, which anything can print,
so there the text is no more than a reason to measure the machine.
"""

import os
import shutil
import tempfile
from pathlib import Path

from ramet.sandbox.backend import SandboxError
from ramet.supervisor.errors import Lack, Shortage, lack_of
from ramet.supervisor.git.command import GitError
from ramet.supervisor.worktrees import headroom
from ramet.supervisor.worktrees.channel import RequestFailed, SandboxDidNotStart, WorkerDied
from ramet.supervisor.worktrees.workspace import SetupFailed

# With less than this left, any failure is excused.
_NEARLY_NOTHING = {Lack.DISK: 256 << 10, Lack.INODES: 16, Lack.PROCESSES: 4}
# With less than this left, a failure is excused if it names the lack. A program that ran out of something has often
# given back what it held by the time that it exits.
_LITTLE = {Lack.INODES: 100_000, Lack.DISK: 1 << 30, Lack.PROCESSES: 256, Lack.MEMORY: 1 << 30, Lack.DESCRIPTORS: 256}


class Machine:
    """The machine that a session runs on, and the disk that holds its worktrees."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def shortage_in(self, output: str) -> Shortage | None:
        """Return the shortage that excuses a command which failed with this output, if one does."""
        lack = self._lack_in(output)
        return lack.error() if lack else None

    def shortage_behind(self, error: BaseException) -> Shortage | None:
        """Return the shortage that `error` comes from, if it does. Its text has the cause and the cure."""
        if error.__cause__ and (deeper := self.shortage_behind(error.__cause__)):
            return deeper
        if isinstance(error, Shortage):
            return error
        if lack := lack_of(error):
            # The kernel has one error for both.
            if lack is Lack.DISK and self._left(Lack.INODES) < _LITTLE[Lack.INODES] and self._inodes_are_scarcer():
                lack = Lack.INODES
            return lack.error()
        if not isinstance(error, SetupFailed | RequestFailed | WorkerDied | SandboxError | GitError):
            return None
        if shortage := self.shortage_in(str(error)):
            return shortage
        if isinstance(error, SandboxDidNotStart | SandboxError):
            return Shortage(f"A sandbox did not start ({error}). Run `ramet doctor`, then `ramet resume`.")
        return None

    def explains_output(self, output: str) -> bool:
        """Return whether a full disk excuses a command that failed with this output."""
        return self._lack_in(output) in (Lack.DISK, Lack.INODES)

    def explains_error(self, error: Exception) -> bool:
        """Return whether `error` comes from a shortage."""
        return self.shortage_behind(error) is not None

    def _lack_in(self, output: str) -> Lack | None:
        try:
            return self._measure(output)
        except OSError as error:
            # A quota shows only when a write is tried, and measuring takes descriptors too.
            return lack_of(error)

    def _measure(self, output: str) -> Lack | None:
        for lack, least in _NEARLY_NOTHING.items():
            if self._left(lack) < least:
                return lack
        named = {lack for lack in Lack if any(os.strerror(number) in output for number in lack.numbers)}
        if Lack.DISK in named and self._inodes_are_scarcer():
            named.add(Lack.INODES)
        for lack, little in _LITTLE.items():
            if lack in named and self._left(lack) < little:
                return lack
        if Lack.DISK in named:
            with tempfile.TemporaryFile(dir=self._folder) as trial:
                trial.write(bytes(_NEARLY_NOTHING[Lack.DISK]))
        return None

    def _inodes_are_scarcer(self) -> bool:
        """Return whether small files would use the inodes up before the space."""
        return self._left(Lack.INODES) < self._left(Lack.DISK) // (16 << 10)

    def _left(self, lack: Lack) -> float:
        match lack:
            case Lack.DISK:
                return shutil.disk_usage(self._folder).free
            case Lack.INODES:
                return headroom.free_inodes(self._folder)
            case Lack.PROCESSES:
                return headroom.free_processes()
            case Lack.MEMORY:
                return headroom.free_memory()
            case Lack.DESCRIPTORS:
                return headroom.free_descriptors()
