"""Running git, with everything that could prompt, sign, page or start a background job turned off."""

import errno
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from ramet.supervisor.errors import BadInput, OutOfSpace, RametError
from ramet.supervisor.files import as_file
from ramet.supervisor.git.environment import REPOSITORY_VARIABLES, without_repository_variables

MINIMUM = (2, 38)
SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "i18n.commitEncoding=UTF-8",
    # A worktree is removed as soon as its work is saved, so the objects and the ref must be on disk by then.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
)
_SETTING_OPTIONS = tuple(word for setting in SETTINGS for word in ("-c", setting))
# Without optional locks, `git status` does not rewrite the user's index.
# The C locale keeps git's messages in English, whatever the user's language is.
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "LANGUAGE": "C"}
# A signal to Ramet's process group still reaches git in the instant before git leaves the group. It is then run again.
_TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MAX_STARTS = 10


class GitError(RametError):
    """A git command failed."""


class GitDiskFull(GitError, OutOfSpace):
    """A git command failed because the disk is full or the quota is used up."""


@dataclass(frozen=True)
class Answer:
    """The exit code and the output of one git command."""

    code: int
    out: bytes
    errors: str

    @property
    def text(self) -> str:
        """The output without its final newline."""
        return os.fsdecode(self.out).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The entries of a listing made with -z."""
        return os.fsdecode(self.out).split("\0")[:-1]

    def error(self, message: str) -> GitError:
        """Return the exception, with `message` as its text, that stands for this failed command."""
        # Git reports the cause only as the C library's text. Git runs in the C locale, and Python leaves its own
        # messages in that locale too, so the two texts are the same.
        if any(os.strerror(number) in self.errors for number in (errno.ENOSPC, errno.EDQUOT)):
            return GitDiskFull(message)
        return GitError(message)


class Git:
    """Runs git commands in one folder. Each call blocks, so under Trio it belongs in a thread."""

    def __init__(self, folder: Path) -> None:
        if shutil.which("git") is None:
            raise BadInput("git is not on the PATH. Install git 2.38 or later.")
        self._folder = folder

    @cached_property
    def _wrapper(self) -> Any:
        from git.cmd import Git as Wrapper

        return Wrapper(self._folder)

    def locate(self) -> Answer:
        """Ask git for the top of the checkout and for its common git directory."""
        # `ramet ps` needs no other git command, so this one spares it the import of GitPython.
        done = subprocess.run(
            ["git", "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"],
            cwd=self._folder,
            env=without_repository_variables(os.environ) | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        return Answer(done.returncode, done.stdout, os.fsdecode(done.stderr).strip())

    def __call__(
        self, *args: str, stdin: bytes | BinaryIO | None = None, env: Mapping[str, str] = {}, check: bool = True
    ) -> Answer:
        """Run one git command, with `env` added to the environment. With `check`, a failure raises `GitError`."""
        with ExitStack() as stack:
            if isinstance(stdin, bytes):
                stdin = stack.enter_context(as_file(stdin))
            for _ in range(_MAX_STARTS):
                answer = self._run(args, stdin, env)
                if -answer.code not in _TERMINAL_SIGNALS:
                    break
        if check and answer.code:
            raise answer.error(f"git {args[0]} failed: {answer.errors.strip() or answer.text}")
        return answer

    def _run(self, args: Sequence[str], stdin: BinaryIO | None, env: Mapping[str, str]) -> Answer:
        if stdin:
            os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        code, out, errors = self._wrapper.execute(
            [*_unsetting_prefix(env), "git", "--no-pager", *_SETTING_OPTIONS, *args],
            istream=stdin,
            env={**_ENVIRONMENT, **env},
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            start_new_session=True,  # Ctrl-C must not kill git in the middle of saving work
        )
        return Answer(code, out, errors)

    def version(self) -> str:
        """Return git's version, and refuse one that is too old."""
        banner = self("version").text
        found = re.search(r"(\d+)\.(\d+)\S*", banner)
        if not found or (int(found[1]), int(found[2])) < MINIMUM:
            raise BadInput(f"Ramet needs git 2.38 or later, for `git merge-tree`, and found {banner}. Upgrade git.")
        return found[0]


def _unsetting_prefix(wanted: Mapping[str, str]) -> list[str]:
    """Return the words to put before `git` so that it inherits no repository variable, apart from the `wanted` ones.

    GitPython always starts from `os.environ`, and can only add to it. That may belong to a caller of the Python API and
    must not change, so `env` removes the variables in the new process.
    """
    options = []
    for name in REPOSITORY_VARIABLES:
        if name in os.environ and name not in wanted:
            options += ["-u", name]
    return ["/usr/bin/env", *options] if options else []
