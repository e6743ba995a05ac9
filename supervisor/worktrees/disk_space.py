"""Telling whether a full disk is the cause of a failure, so that no task is blamed for it.

The supervisor's own errors say so by their type. What comes out of a sandbox is only text, which anything can print,
so there the text is no more than a reason to measure the disk.
"""

import os
import shutil
import tempfile
from pathlib import Path

from ramet.sandbox.backend import SandboxError
from ramet.supervisor.errors import FULL_DISK_ERRNOS, is_out_of_space
from ramet.supervisor.worktrees.channel import RequestFailed, WorkerDied
from ramet.supervisor.worktrees.workspace import SetupFailed

_NEARLY_NOTHING = 256 << 10
# A program that ran out of room has often removed what it was writing by the time that it exits.
_LITTLE = 1 << 30


class DiskSpace:
    """The disk that holds a session's worktrees."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def explains_output(self, output: str) -> bool:
        """Return whether a command that failed with this output should be excused."""
        free = shutil.disk_usage(self._folder).free
        if free < _NEARLY_NOTHING:
            return True
        if not any(os.strerror(number) in output for number in FULL_DISK_ERRNOS):
            return False
        return free < _LITTLE or self._refuses_a_write()

    def explains_error(self, error: Exception) -> bool:
        """Return whether `error` comes from a full disk."""
        if isinstance(error, SetupFailed | RequestFailed | WorkerDied | SandboxError):
            return self.explains_output(str(error))
        return is_out_of_space(error)

    def _refuses_a_write(self) -> bool:
        """Try it, since neither a quota nor a lack of inodes shows in the free space."""
        try:
            with tempfile.TemporaryFile(dir=self._folder) as trial:
                trial.write(bytes(_NEARLY_NOTHING))
        except OSError as error:
            return is_out_of_space(error)
        return False
