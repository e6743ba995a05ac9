"""Finding a sandbox's processes where there is no PID namespace: by their session and their ancestry."""

import os
import signal
from contextlib import suppress

import psutil

from ramet.sandbox.backend import Load
from ramet.sandbox.policy import Spec
from ramet.sandbox.sockets import HostSocket


class BySession:
    """The base of the back ends without namespaces, which kills and measures a sandbox's processes one by one."""

    mounts = False
    overlay = False

    def sockets_to_mask(self, spec: Spec) -> list[HostSocket]:
        return []

    def kill(self, root: psutil.Process) -> list[psutil.Process]:
        # All are stopped first, so that no process forks between the listing and the kill.
        stopped: list[psutil.Process] = []
        while fresh := [process for process in _session_members(root) if process not in stopped]:
            for process in fresh:
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGSTOP)
            stopped += fresh
        for process in stopped:
            with suppress(psutil.Error):
                process.kill()
        return stopped

    def load(self, root: psutil.Process, *, exact: bool) -> Load:
        tasks = memory = 0
        with suppress(psutil.Error):
            for process in root.children(recursive=True):
                with suppress(psutil.Error):
                    tasks += process.num_threads()
                    memory += process.memory_info().rss
        return Load(tasks, memory)


def _session_members(root: psutil.Process) -> set[psutil.Process]:
    """Return the processes of the session that `root` leads, orphans included, and all their descendants."""
    members = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == root.pid:
                members.update([process, *process.children(recursive=True)])
    return members
