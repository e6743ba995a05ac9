"""Git on the child's private repository."""

from __future__ import annotations

import os

from ramet.ipc.lean import NamedTuple, suppress
from ramet.worker.clip import Clip
from ramet.worker.processes import CHUNK, Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

# The child can edit its config. These keep the usual edits from hiding or blocking its work.
_OVERRIDES = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false")
# Git streams each file over the threshold into a pack. The supervisor's copy is the one that must reach the disk.
_PACKING = ("core.bigFileThreshold=0", "core.fsync=none")
GITLINK = "160000"


class GitError(Exception):
    pass


class Answer(NamedTuple):
    code: int
    out: bytes
    errors: str


class Git(NamedTuple):
    processes: Processes
    folder: str  # the git directory
    index_file: str
    tree: str = "."
    sparse: bool = False  # heed the sparse patterns, as a checkout must and a snapshot must not
    packing: bool = False  # write new files into one pack, which can then be sent without being compressed again

    def text(self, *args: str, stdin: bytes = b"", sink: Callable[[bytes], None] | None = None) -> str:
        """The output of a command that must succeed."""
        answer = self.run(*args, stdin=stdin, sink=sink)
        if answer.code:
            raise GitError(f"git {args[0]}: {answer.errors.strip()}")
        return os.fsdecode(answer.out).removesuffix("\n")

    def paths(self, *args: str) -> list[str]:
        """The entries of a listing made with -z."""
        return self.text(*args).split("\0")[:-1]

    def head(self) -> str:
        """Empty if it names no commit. It is usually detached, and then git need not be asked."""
        with suppress(OSError, ValueError), open(f"{self.folder}/HEAD") as file:
            if (text := file.read(100).strip()).isalnum():
                return text
        return self.run("rev-parse", "--verify", "--quiet", "HEAD").out.decode().strip()

    def feed(self, *args: str, entries: list[str]) -> None:
        """Run a command that reads entries with -z, unless there are none."""
        if entries:
            self.text(*args, stdin=os.fsencode("\0".join(entries) + "\0"))

    def run(
        self, *args: str, stdin: bytes = b"", sink: Callable[[bytes], None] | None = None, env: Mapping[str, str] = {}
    ) -> Answer:
        settings = (*_OVERRIDES, f"core.sparseCheckout={self.sparse}", *(_PACKING if self.packing else ()))
        argv = ["git", "-C", self.tree, *(word for setting in settings for word in ("-c", setting)), *args]
        env = {"GIT_DIR": self.folder, "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": self.index_file, "LC_ALL": "C", **env}
        (their_in, feed), (out, their_out), (err, their_err) = os.pipe(), os.pipe(), os.pipe()
        pid = self.processes.spawn(argv, env, {0: their_in, 1: their_out, 2: their_err})
        for fd in (their_in, their_out, their_err):
            os.close(fd)
        output, errors = bytearray(), Clip()
        self._exchange(feed, stdin, {out: sink or output.extend, err: errors.add})
        return Answer(self.processes.wait(pid), bytes(output), errors.text())

    def _exchange(self, feed: int, stdin: bytes, sinks: dict[int, Callable[[bytes], None]]) -> None:
        os.set_blocking(feed, False)
        unsent, writers = memoryview(stdin), [feed]
        while sinks or writers:
            for fd in self.processes.pump(list(sinks), writers):
                if fd == feed:
                    try:
                        unsent = unsent[os.write(feed, unsent) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        os.close(writers.pop())
                elif data := os.read(fd, CHUNK):
                    sinks[fd](data)
                else:
                    del sinks[fd]
                    os.close(fd)
