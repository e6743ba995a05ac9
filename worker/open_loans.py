"""Finding a child's own files among those that a layer has put into its worktree, as in a cached `build` folder.

The private repository ignores such a path as a whole, so that the layer's files stay out of sight. What the child has
written there is still its work, unless git would ignore it anyway.
"""

import os
import stat

from ramet.ipc.lean import NamedTuple, dumps, loads, suppress
from ramet.worker.excluded import rules_without_lent
from ramet.worker.files import read_regular, walk
from ramet.worker.git import Git, GitError


class OpenLoan(NamedTuple):
    """A layer's path, as the supervisor's record of loans describes it."""

    path: str
    original: str
    view: str

    @property
    def tree(self) -> str:
        """The folder in which this worker finds the path with the child's changes."""
        return self.view if self.view and os.path.isdir(f"{self.view}/{self.path}") else "."


class OpenLoans:
    """The paths of layers in which a child may have work."""

    def __init__(self, git: Git, loans: list[OpenLoan], excluded: list[str], lent_at: int) -> None:
        """`lent_at` is the time at which the layers' files were all in place."""
        self._git = git
        self._loans = loans
        self._lent_at = lent_at
        self._paths = [loan.path for loan in loans]
        self._closed = tuple(f"{path}/" for path in set(excluded).difference(self._paths))
        self._record = f"{git.folder}/ramet-lent-setup.json"

    def remember_setup(self) -> None:
        """Record what `setup` has written in them, which is no work for as long as it stays unchanged."""
        if self._loans:
            with open(self._record, "w") as record:
                record.write(dumps(self._unignored_writes()))

    def stage(self, staged: Git) -> set[str]:
        """Stage the child's files in them, and return their paths."""
        if not self._loans:
            return set()
        by_setup = {}
        with suppress(OSError, ValueError, TypeError):
            by_setup = dict(loads(read_regular(self._record)))
        work = {path for path, time in self._unignored_writes().items() if by_setup.get(path) != time}
        # What the child has added by force, or an earlier snapshot has taken, counts even if it is ignored.
        tracked = self._git.run("--literal-pathspecs", "ls-files", "-z", "--", *self._paths).out
        candidates = {*work, *os.fsdecode(tracked).split("\0")[:-1]}
        own = set()
        for loan in self._loans:
            inside = [path for path in candidates if f"{path}/".startswith(f"{loan.path}/")]
            files = sorted(path for path in inside if self._time_of_writing(loan, path))
            gone = sorted(path for path in inside if not os.path.lexists(f"{loan.tree}/{path}"))
            staged.feed("update-index", "--force-remove", "-z", "--stdin", entries=gone)
            update = ("update-index", "--add", "--replace", "-z", "--stdin")
            staged._replace(tree=loan.tree).feed(*update, entries=files)
            own.update(files)
        return own

    def _unignored_writes(self) -> dict[str, int]:
        """Return the modification time of each file that has been written in them, and that git would add."""
        reachable = [loan for loan in self._loans if _is_reached_without_links(loan.path)]
        if not reachable:
            return {}
        rules = self._git_without_lent()
        ignored = _ignored(rules, [loan.path for loan in reachable])
        found: dict[str, int] = {}
        for loan in reachable:
            if loan.path in ignored:
                continue
            times = {path: time for path in _paths_in(loan) if (time := self._time_of_writing(loan, path))}
            left_out = _ignored(rules, list(times))
            if loan.tree != ".":
                # The ignore files inside a mount are only there.
                left_out |= _ignored(rules._replace(tree=loan.tree), list(times))
            found |= {path: time for path, time in times.items() if path not in left_out}
        return found

    def _time_of_writing(self, loan: OpenLoan, path: str) -> int:
        """Return when a file or a link was written, or 0 if it is the layer's or is nothing that git can hold."""
        if f"{path}/".startswith(self._closed) or ".git" in path.lower().split("/"):
            return 0
        try:
            status = os.lstat(f"{loan.tree}/{path}")
        except OSError:
            return 0
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return 0
        # An old file that the layer lacks has come with a folder that the child moved here.
        in_layer = os.path.lexists(loan.original + path.removeprefix(loan.path)) or not os.path.exists(loan.original)
        if in_layer and status.st_ctime_ns <= self._lent_at:
            return 0
        if not _is_reached_without_links(f"{loan.tree}/{path}"):
            return 0
        return status.st_mtime_ns or 1

    def _git_without_lent(self) -> Git:
        """Return git on an empty repository that has the worktree's ignore rules, apart from those for the loans."""
        folder = f"{self._git.folder}/ramet-rules"
        for name in ("info", "objects", "refs"):
            os.makedirs(f"{folder}/{name}", exist_ok=True)
        files = {"HEAD": b"ref: refs/heads/none\n", "info/exclude": rules_without_lent(self._git.folder, self._paths)}
        for name, content in files.items():
            # A second worker may be reading it.
            draft = f"{folder}/{os.urandom(6).hex()}"
            with open(draft, "wb") as file:
                file.write(content)
            os.replace(draft, f"{folder}/{name}")
        return self._git._replace(folder=folder, index_file=f"{folder}/index")


def _paths_in(loan: OpenLoan) -> list[str]:
    top = f"{loan.tree}/{loan.path}"
    if os.path.islink(top) or not os.path.isdir(top):
        return [loan.path]
    return [entry.path.removeprefix(f"{loan.tree}/") for entry in walk(top)]


def _is_reached_without_links(path: str) -> bool:
    parent = os.path.dirname(os.path.abspath(path))
    return os.path.realpath(parent) == parent


def _ignored(git: Git, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    # With the dot, a name that begins with a colon is no pathspec.
    listed = os.fsencode("".join(f"./{path}\0" for path in paths))
    answer = git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=listed)
    if answer.code > 1:
        raise GitError(f"git check-ignore: {answer.errors.strip()}")
    return {path.removeprefix("./") for path in os.fsdecode(answer.out).split("\0")[:-1]}
