"""Git on the child's private repository."""

from __future__ import annotations

import os
import stat
import time

from ramet.ipc.lean import NamedTuple, suppress
from ramet.worker.clip import ClippedOutput
from ramet.worker.files import MAX_GIT_BYTES, open_regular, read_lines, read_regular, walk
from ramet.worker.processes import CHUNK, PipedProcess, Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

# The child can edit its config. These keep the usual edits from hiding or blocking its work.
_OVERRIDES = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
)
# Git streams each file over the threshold into a pack. The supervisor's copy is the one that must reach the disk.
_PACKING = ("core.bigFileThreshold=0", "core.fsync=none")
GITLINK = "160000"
# Git opens these files of a worktree without looking at what they are, and so waits for ever on a named pipe.
_READ_BLINDLY = (".gitignore", ".gitattributes", ".gitmodules")
_FIRST_LOOK_SECONDS = 3


class GitError(Exception):
    """A git command failed, or the repository is in a state that cannot be saved."""


class GitResult(NamedTuple):
    code: int
    out: bytes
    errors: str


class Git(NamedTuple):
    """Runs git on one git directory, index and tree. `_replace` gives a variant."""

    processes: Processes
    folder: str  # the git directory
    index_file: str
    tree: str = "."
    sparse: bool = False  # heed the sparse patterns, as a checkout must and a snapshot must not
    packing: bool = False  # write new files into one pack, which can then be sent without being compressed again
    settings: tuple[str, ...] = ()  # as KEY=VALUE
    seconds: float | None = None  # how long a command may take, if less than the supervisor allows for the request

    def text(self, *args: str, stdin: bytes = b"", sink: Callable[[bytes], None] | None = None) -> str:
        """Return the output of a command that must succeed."""
        answer = self.run(*args, stdin=stdin, sink=sink)
        if answer.code:
            raise GitError(f"git {args[0]}: {answer.errors.strip()}")
        return os.fsdecode(answer.out).removesuffix("\n")

    def paths(self, *args: str) -> list[str]:
        """Return the entries of a listing made with -z."""
        return self.text(*args).split("\0")[:-1]

    def head(self) -> str:
        """Return the commit at HEAD, or an empty string if there is none."""
        # It is usually detached, and then git need not be asked.
        with suppress(OSError, ValueError), open_regular(f"{self.folder}/HEAD") as file:
            if (text := file.read(100).decode().strip()).isalnum():
                return text
        return self.run("rev-parse", "--verify", "--quiet", "HEAD").out.decode().strip()

    def detach_head(self, commit: str) -> None:
        """Make HEAD name `commit` directly, unless it already does."""
        if read_regular(f"{self.folder}/HEAD").strip() != commit.encode():
            self.text("update-ref", "--no-deref", "HEAD", commit)

    def reflog(self, ref: str) -> list[str]:
        """Return the commits that `ref` has named, newest first."""
        tips = [line.split(" ", 2)[1] for line in read_lines(f"{self.folder}/logs/{ref}") if " " in line]
        return [tip for tip in reversed(tips) if tip.strip("0")]

    def feed(self, *args: str, entries: list[str]) -> None:
        """Run a command that reads entries with -z, unless there are none."""
        if entries:
            self.text(*args, stdin=os.fsencode("\0".join(entries) + "\0"))

    def run(
        self, *args: str, stdin: bytes = b"", sink: Callable[[bytes], None] | None = None, env: Mapping[str, str] = {}
    ) -> GitResult:
        """Run a command that may fail. With a `sink`, its output goes there piece by piece, and is not returned."""
        settings = [*_OVERRIDES, *self.settings, f"core.sparseCheckout={self.sparse}"]
        if self.packing:
            settings += _PACKING
        argv = ["git", "-C", self.tree]
        for setting in settings:
            argv += ["-c", setting]
        env = {"GIT_DIR": self.folder, "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": self.index_file, "LC_ALL": "C", **env}
        # A filter may be one of the project's programs, but none of those may take the place of the machine's.
        env["PATH"] = self.processes.own_path + os.pathsep + os.environ.get("PATH", os.defpath)
        child = self.processes.spawn_piped([*argv, *args], env)
        output = bytearray()
        errors = ClippedOutput()

        def collect(data: bytes) -> None:
            output.extend(data)
            if len(output) > MAX_GIT_BYTES:
                raise GitError(f"git printed more than the limit of {MAX_GIT_BYTES >> 30} GiB")

        self._exchange(child, stdin, {child.stdout: sink or collect, child.stderr: errors.add})
        return GitResult(self.processes.wait(child.pid), bytes(output), errors.text())

    def _exchange(self, child: PipedProcess, stdin: bytes, sinks: dict[int, Callable[[bytes], None]]) -> None:
        """Write `stdin`, and empty each pipe into its sink, until all are closed. Kill git if it passes a limit."""
        unsent = memoryview(stdin)
        writers = [child.stdin]
        started = time.monotonic()
        look_after = _FIRST_LOOK_SECONDS
        try:
            while sinks or writers:
                if time.monotonic() - started >= look_after:
                    self._refuse_awaited_pipes()
                    look_after *= 4  # looking takes time in a large worktree
                for fd in self.processes.poll(list(sinks), writers, self._next_wait(started)):
                    if fd == child.stdin:
                        unsent = unsent[_write(fd, unsent) :]
                        if not unsent:
                            os.close(writers.pop())
                    elif data := os.read(fd, CHUNK):
                        sinks[fd](data)
                    else:
                        del sinks[fd]
                        os.close(fd)
        except GitError:
            self.processes.kill_command(child.pid)
            self.processes.wait(child.pid)
            for fd in (*sinks, *writers):
                os.close(fd)
            raise

    def _refuse_awaited_pipes(self) -> None:
        """Raise if git is waiting on a named pipe that has taken the place of one of its files."""
        in_tree = [entry for entry in walk(self.tree) if entry.name in _READ_BLINDLY]
        for entry in (*in_tree, *walk(self.folder)):
            if _is_awaited_pipe(entry.path):
                raise GitError(f"git cannot read {os.path.normpath(entry.path)}, which is a named pipe")

    def _next_wait(self, started: float) -> float:
        """Return how long to wait for git before looking at the time again. Raise if its time is up."""
        if self.seconds is None:
            return 1
        left = started + self.seconds - time.monotonic()
        if left <= 0:
            raise GitError(f"git took more than {self.seconds:g} s")
        return min(left, 1)


def _is_awaited_pipe(path: str) -> bool:
    with suppress(OSError):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            # This fails unless a reader has the pipe open, or is waiting to.
            os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
            return True
    return False


def _write(fd: int, data: memoryview) -> int:
    """Return how many bytes were written. If nobody reads any more, that is all of them."""
    try:
        return os.write(fd, data)
    except BrokenPipeError:
        return len(data)
