"""Running git, with everything that could prompt, sign, page or start a background job turned off."""

import io
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput, Lack, OutOfSpace, RametError
from ramet.supervisor.files import as_file
from ramet.supervisor.git.environment import REPOSITORY_VARIABLES, without_repository_variables
from ramet.supervisor.git.long_lived import IdleProcesses, LongLived
from ramet.supervisor.git.output import Answers, Output
from ramet.supervisor.text import size, span

T = TypeVar("T")
Send = Callable[[bytes], None]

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
# A child's commit decides how much many commands print. What may be larger than this must be streamed.
_MAX_OUTPUT = 256 << 20
_MAX_PACK = 4 << 30
_MAX_SECONDS: float = 1800
_LOCATE_SECONDS: float = 60
_GRACE_SECONDS = 5


class GitError(RametError):
    """A git command failed."""


class GitDiskFull(GitError, OutOfSpace):
    """A git command failed because the disk is full or the quota is used up."""


class TooMuchOutput(GitError):
    """A git command printed more than is ever held in memory."""


class GitTimeout(RametError):
    """A git command took too long. This is no `GitError`, since those are tried again or taken for an answer."""

    def __init__(self, command: str, folder: Path, seconds: float) -> None:
        super().__init__(
            f"git {command} did not finish in {span(seconds)} in {folder}, and was ended. "
            "Look for a disk, a remote or a git filter that hangs."
        )


class Answer(Struct, frozen=True):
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
        error = GitError(message)
        for lack in Lack:
            if any(os.strerror(number) in self.errors for number in lack.numbers):
                if lack is Lack.DISK:
                    return GitDiskFull(message)
                error.__cause__ = lack.error()
        return error


class Git:
    """Runs git commands in one folder. Each call blocks, so under Trio it belongs in a thread."""

    def __init__(self, folder: Path) -> None:
        if shutil.which("git") is None:
            raise BadInput("git is not on the PATH. Install git 2.38 or later.")
        self._folder = folder
        self._idle = IdleProcesses()

    @cached_property
    def _wrapper(self) -> Any:
        from git.cmd import Git as Wrapper

        return Wrapper(self._folder)

    def locate(self) -> Answer:
        """Ask git for the top of the checkout and for its common git directory."""
        # `ramet ps` needs no other git command, so this one spares it the import of GitPython.
        try:
            done = subprocess.run(
                ["git", "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"],
                cwd=self._folder,
                env=without_repository_variables(os.environ) | _ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_LOCATE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitTimeout("rev-parse", self._folder, _LOCATE_SECONDS) from None
        return Answer(done.returncode, done.stdout, os.fsdecode(done.stderr).strip())

    def __call__(
        self, *args: str, stdin: bytes | BinaryIO | None = None, env: Mapping[str, str] = {}, check: bool = True
    ) -> Answer:
        """Run one git command, with `env` added to the environment. With `check`, a failure raises `GitError`."""
        answer, out = self._run(lambda output: _read_all(output, args), args, stdin, env)
        answer = replace(answer, out=out)
        if check:
            _check(answer, args)
        return answer

    def stream(self, read: Callable[[BinaryIO], T], *args: str, stdin: bytes | None = None) -> T:
        """Run one git command, and return what `read` makes of its output. A failure raises `GitError`.

        `read` may stop early, and git is then ended. It is called again if git has to be started again.
        """
        answer, result = self._run(read, args, stdin, {})
        _check(answer, args)
        return result

    def keeping_processes(self) -> AbstractContextManager[None]:
        """Return a context in which the processes behind `converse` stay for later requests."""
        return self._idle.kept()

    def ask(self, *args: str, request: bytes, ending: bytes) -> Answer:
        """Give one request to a command that can take many, as `converse` does. Its answer closes with `ending`."""

        def talk(send: Send, output: BinaryIO) -> bytes:
            send(request)
            return _read_all(output, args, ending)

        return Answer(0, self.converse(talk, *args), "")

    def converse(self, talk: Callable[[Send, BinaryIO], T], *args: str) -> T:
        """Let `talk` send requests to a command that can take many, and read all its answers. A failure raises.

        `talk` is called again if git has to be started again. The process may have served earlier requests, and may
        remember objects that have been pruned since.
        """
        for _ in range(_MAX_STARTS):
            kept = self._idle.take(args) or LongLived(args, self._start(args, subprocess.PIPE, {}))
            process = kept.started.proc
            output = Answers(process, _MAX_SECONDS)
            try:
                result = talk(kept.send, cast(BinaryIO, io.BufferedReader(output)))
            except EOFError:
                kept.close()
            except BaseException as error:
                _end_group(process)
                kept.close()
                if isinstance(error, TimeoutError):
                    raise GitTimeout(_name(args), self._folder, _MAX_SECONDS) from error
                raise
            else:
                self._idle.put_back(kept)
                return result
            if -process.returncode not in _TERMINAL_SIGNALS:
                break
        raise _failure(_answer_of(process.returncode, output), args)

    def _start(self, args: Sequence[str], stdin: BinaryIO | int | None, env: Mapping[str, str]) -> Any:
        return self._wrapper.execute(
            [*_unsetting_prefix(env), "git", "--no-pager", *_SETTING_OPTIONS, *args],
            istream=stdin,
            env={**_ENVIRONMENT, **env},
            as_process=True,
            start_new_session=True,  # Ctrl-C must not kill git in the middle of saving work
        )

    def _run(
        self, read: Callable[[BinaryIO], T], args: Sequence[str], stdin: bytes | BinaryIO | None, env: Mapping[str, str]
    ) -> tuple[Answer, T]:
        with ExitStack() as stack:
            if isinstance(stdin, bytes):
                stdin = stack.enter_context(as_file(stdin))
            for _ in range(_MAX_STARTS):
                answer, result = self._run_once(read, args, stdin, env)
                if -answer.code not in _TERMINAL_SIGNALS:
                    break
        return answer, result

    def _run_once(
        self, read: Callable[[BinaryIO], T], args: Sequence[str], stdin: BinaryIO | None, env: Mapping[str, str]
    ) -> tuple[Answer, T]:
        if stdin:
            os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        started = self._start(args, stdin, env)
        with started.proc as process:
            output = Output(process, _MAX_SECONDS)
            try:
                result = read(cast(BinaryIO, io.BufferedReader(output)))
            except TimeoutError as error:
                _end_group(process)
                raise GitTimeout(_name(args), self._folder, _MAX_SECONDS) from error
            finally:
                if not output.has_ended:
                    process.terminate()
        code = process.returncode if output.has_ended else 0
        return _answer_of(code, output), result

    def version(self) -> str:
        """Return git's version, and refuse one that is too old."""
        banner = self("version").text
        found = re.search(r"(\d+)\.(\d+)\S*", banner)
        if not found or (int(found[1]), int(found[2])) < MINIMUM:
            raise BadInput(f"Ramet needs git 2.38 or later, for `git merge-tree`, and found {banner}. Upgrade git.")
        return found[0]


def _answer_of(code: int, output: Output) -> Answer:
    errors = os.fsdecode(output.errors).removesuffix("\n")
    if code < 0 and not errors:
        errors = f"git was killed: {signal.strsignal(-code)}"
    return Answer(code, b"", errors)


def _end_group(process: Any) -> None:
    """End git and the helpers that it started. It first gets the chance to remove its locks."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)


def _read_all(output: BinaryIO, args: Sequence[str], ending: bytes = b"") -> bytes:
    """Read to the end of the output, or until it closes with `ending` if one is given."""
    # Whoever asks for a pack needs all of it, and a project's history alone may be large.
    limit = _MAX_PACK if args[0] == "pack-objects" else _MAX_OUTPUT
    kept = io.BytesIO()
    while piece := cast(io.BufferedReader, output).read1(64 << 10):
        kept.write(piece)
        if kept.tell() > limit:
            raise TooMuchOutput(f"git {_name(args)} printed more than the limit of {size(limit)}")
        if ending and kept.getbuffer()[-len(ending) :] == ending:
            break
    return kept.getvalue()


def _check(answer: Answer, args: Sequence[str]) -> None:
    if answer.code:
        raise _failure(answer, args)


def _failure(answer: Answer, args: Sequence[str]) -> GitError:
    return answer.error(f"git {_name(args)} failed: {answer.errors.strip() or answer.text}")


def _name(args: Sequence[str]) -> str:
    """Return the name of the command, which may come after options for git itself."""
    words = iter(args)
    for word in words:
        if word in ("-c", "-C"):
            next(words)
        elif not word.startswith("-"):
            return word
    return args[0]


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
