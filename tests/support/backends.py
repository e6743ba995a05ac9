"""The ways of confining a workspace, for tests that use workspaces without a session."""

import dataclasses
import os

from ramet.sandbox.sessions import BySession


class WithoutMounts(BySession):
    """Bubblewrap held to what Seatbelt can do, so that the macOS layout is exercised on Linux."""

    name = "bubblewrap without mounts"
    mounts = False
    overlay = False

    def __init__(self, real):
        self._real = dataclasses.replace(real, overlay=False)

    def command(self, spec, info_fd):
        assert all(mount.source == mount.target for mount in spec.mounts)
        command = self._real.command(spec, info_fd)
        del command[command.index("--info-fd") : command.index("--info-fd") + 2]
        # Seatbelt lets a child follow the link in /tmp that is its $TMPDIR, where bubblewrap hides it.
        if os.path.islink(temp := spec.env["TMPDIR"]):
            end = command.index("--chdir")
            command[end:end] = ["--symlink", os.readlink(temp), temp]
        return [word for word in command if word != "--as-pid-1"]

    def entry(self, spec):
        return {}

    def kill(self, root):
        family = [*root.children(recursive=True), root] if root.is_running() else []
        for process in family:
            self._real.kill(process)
        return family
