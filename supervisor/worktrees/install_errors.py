"""The two ways in which an install can fail: through the tree's declarations, or through this machine."""

import shlex
from collections.abc import Callable
from enum import Enum, auto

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


class InstallCure(Enum):
    """A change to the settings that would let the work go on."""

    OPEN_HOSTS = auto()
    ALLOW_MORE_TIME = auto()
    GIVE_COMMAND = auto()
    MEND_COMMIT = auto()  # or else give a command that works on it
    DO_WITHOUT = auto()


# It returns the sentence for a cure, and is also given the hosts to open.
WordCure = Callable[[InstallCure, tuple[str, ...]], str]


def as_flag_of_resume(cure: InstallCure, hosts: tuple[str, ...]) -> str:
    """Return the sentence for a cure, for the user of a session that has paused."""
    match cure:
        case InstallCure.OPEN_HOSTS:
            command = f"ramet resume --install-network {shlex.quote(','.join(hosts))}"
            return f"Allow that with the setting install_network, or now with `{command}`."
        case InstallCure.ALLOW_MORE_TIME:
            return "Allow more with the setting install_timeout, or now with `ramet resume --install-timeout DURATION`."
        case InstallCure.GIVE_COMMAND:
            return "Give one with the setting install, or now with `ramet resume --install CMD`."
        case InstallCure.MEND_COMMIT:
            return "Mend that commit's declarations, or give a command that works with `ramet resume --install CMD`."
        case InstallCure.DO_WITHOUT:
            return "With `--install none`, work is checked on the dependencies of your checkout instead."


class CannotInstall(Unavailable):
    """Nothing can be told about the declarations in `files`. Its text words the cures for a session."""

    def __init__(
        self,
        problem: str,
        files: tuple[str, ...],
        cures: tuple[InstallCure, ...] = (),
        hosts: tuple[str, ...] = (),
        output: str = "",
    ) -> None:
        self.problem = problem
        self.files = files
        self.cures = cures
        self.hosts = hosts  # the value of `install_network` that would cure it, if one would
        self.output = output  # the installer's
        super().__init__(self.describe(as_flag_of_resume), cause=Cause.DEPENDENCIES)

    def describe(self, word_cure: WordCure) -> str:
        """Return the problem, its cures and the installer's output."""
        cures = [word_cure(cure, self.hosts) for cure in self.cures]
        text = " ".join([self.problem, *cures])
        return f"{text}\n{self.output}".rstrip()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return CannotInstall, (self.problem, self.files, self.cures, self.hosts, self.output)
