"""The two ways in which an install can fail: through the tree's declarations, or through this machine."""

from ramet.supervisor.errors import Cause, TaskFailure, Unavailable


class InstallFailed(TaskFailure):
    """An installer has refused what a tree declares."""

    cause = Cause.DEPENDENCIES

    def __init__(self, summary: str, output: str) -> None:
        super().__init__(f"{summary}:\n{output}")
        self.summary = summary
        self.output = output

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """Let it be pickled, since a cluster's node sends it to the supervisor."""
        return InstallFailed, (self.summary, self.output)


class CannotInstall(Unavailable):
    """Nothing can be told about the declarations in `files`. The text has the cause and the cure."""

    def __init__(self, reason: str, files: tuple[str, ...], hosts: tuple[str, ...] = ()) -> None:
        super().__init__(reason, cause=Cause.DEPENDENCIES)
        self.files = files
        self.hosts = hosts  # the value of `install_network` that would cure it, if one would

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return CannotInstall, (str(self), self.files, self.hosts)
