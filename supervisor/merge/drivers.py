"""Running the user's merge drivers, each in a fresh sandbox on the merged tree.

A driver can run anything in that tree, so the supervisor's own git runs none, and reports its files as conflicts. Here
each of them is given to its driver as git would give it. What the driver makes of that one file is all that is kept.
"""

import re
import shlex
from collections.abc import Callable, Mapping

from msgspec import Struct
from trio.to_thread import run_sync

from ramet.supervisor.git.merging import DriverFile, Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.combining import keep_both_insertions
from ramet.supervisor.merge.manifests import merge_manifests
from ramet.supervisor.merge.markers import Combined, commit_with_markers, fast_forward, files_with_new_markers
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing, tail

# Git too puts the three versions at the top of the working files, under such names.
_BASE_FILE = ".merge_file_base"
_OUR_FILE = ".merge_file_ours"
_THEIR_FILE = ".merge_file_theirs"
# The result leaves the sandbox in a commit of its own, where no filter, sparse pattern or line ending can change it.
_RESULT_REF = "refs/ramet/driver"
_RESULT_ENTRY = re.compile(r"100644 blob (\w+)\tresult")


class Side(Struct, frozen=True):
    """One of the two commits of a merge."""

    commit: str
    author: str  # whose changes it holds, as the subject of a sentence


class Sides(Struct, frozen=True):
    """The commits of a merge, as a driver sees them. `theirs` is merged into `ours`."""

    ours: Side
    theirs: Side

    @classmethod
    def of(cls, attempt: Attempt, tip: str) -> "Sides":
        """Return the sides for merging an attempt with its line. A sync merges the line into the user's commits."""
        line = Side(tip, "the merged tasks")
        if attempt.task.added.sync:
            return cls(ours=Side(attempt.tip, "your own commits"), theirs=line)
        return cls(ours=line, theirs=Side(attempt.tip, f"the task {attempt.task.id}"))


class Drivers:
    """Finishes merges in which files wait for a merge driver, or for the setting `combine`."""

    def __init__(self, repo: Repository, checks: Checks, settings: Settings) -> None:
        self._settings = settings
        self._repo = repo
        self._checks = checks

    async def combine(
        self, first: str, second: str, sides: Sides, message: str, resolve: Callable[[Merged], Merged] | None = None
    ) -> Combined:
        """Return a commit that holds both `first` and `second`, even if they conflict.

        Each conflict leaves markers, so the commit cannot land until someone has dealt with it. Between markers,
        `first` comes first.
        """
        if later := await run_sync(fast_forward, self._repo, first, second):
            return Combined(later)
        merged = await run_sync(self._repo.merge, first, second)
        if resolve:
            merged = await run_sync(resolve, merged)
        merged, notices = await self.run(merged, sides)
        return await run_sync(commit_with_markers, self._repo, first, second, message, merged, notices)

    async def run(self, merged: Merged, sides: Sides) -> tuple[Merged, tuple[str, ...]]:
        """Return the merge with what its drivers could resolve, and a notice of the changes that they threw away."""
        if merged.without_drivers:
            commits = (sides.ours.commit, sides.theirs.commit)
            merged = await run_sync(keep_both_insertions, self._repo, self._settings, merged, *commits)
            merged = await run_sync(merge_manifests, self._repo, self._settings, merged, *commits)
        files = merged.for_drivers
        if not files:
            return merged, ()
        results: dict[str, str] = {}
        for file in files:
            draft = await run_sync(self._draft, merged, sides, results)
            outcome = await self._checks.run_merge_driver(_script(file, sides), draft)
            if blob := await run_sync(self._result_in, outcome.extras):
                results[file.path] = blob
            else:
                failure = f"The merge driver {file.driver} fails on {file.path}:\n{tail(outcome.output)}"
                merged = merged.explained(file.path, failure)
        return await run_sync(self._accept, merged, sides, results)

    def _draft(self, merged: Merged, sides: Sides, results: Mapping[str, str]) -> str:
        """Return the commit that a driver runs on. As in git, a file is still ours until its driver has run."""
        ours = {file.path: file.blobs[sides.ours.commit] for file in merged.for_drivers}
        tree = self._tree_with(merged, {**ours, **results})
        return self._repo.commit(tree, [sides.ours.commit, sides.theirs.commit], "Run a merge driver")

    def _result_in(self, extras: Mapping[str, str]) -> str | None:
        if _RESULT_REF not in extras:
            return None
        entry = _RESULT_ENTRY.fullmatch(self._repo.git("ls-tree", extras[_RESULT_REF], "result").text)
        return entry[1] if entry else None

    def _accept(self, merged: Merged, sides: Sides, results: dict[str, str]) -> tuple[Merged, tuple[str, ...]]:
        """Take the drivers' results into the merge, except those that would make a clean merge a lie."""
        tree = self._tree_with(merged, results)
        marked = set(results)
        for side in (sides.ours, sides.theirs):
            marked &= set(files_with_new_markers(self._repo, side.commit, tree))
        for path in sorted(marked):
            merged = merged.explained(path, f"A merge driver leaves conflict markers in {path}.")
            del results[path]
        finished = merged.resolved(results, self._tree_with(merged, results))

        notices = []
        for kept, lost in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
            paths = [file.path for file in merged.for_drivers if results.get(file.path) == file.blobs[kept.commit]]
            if not paths:
                continue
            change = f"{lost.author} changed in {listing(paths, 50)}"
            # Work of which nothing would arrive must not count as merged.
            if lost is sides.theirs and finished.clean and finished.tree == self._repo.tree(kept.commit):
                return merged.explained(paths[0], f"A merge driver throws away all that {change}."), ()
            notices.append(f"A merge driver threw away what {change}.")
        return finished, tuple(notices)

    def _tree_with(self, merged: Merged, blobs: Mapping[str, str]) -> str:
        entries = {file.path: (file.mode, blobs[file.path]) for file in merged.for_drivers if file.path in blobs}
        return self._repo.with_blobs(merged.tree, entries)


def _script(file: DriverFile, sides: Sides) -> str:
    """Return the command that lays out the file's three versions, runs its driver, and stores the result."""
    placeholders = {
        "O": _BASE_FILE,
        "A": _OUR_FILE,
        "B": _THEIR_FILE,
        "L": str(file.marker_size),
        # Git always puts these in single quotes, and a command may count on that.
        "P": _single_quoted(file.path),
        "S": _single_quoted("base"),
        "X": _single_quoted(sides.ours.commit),
        "Y": _single_quoted(sides.theirs.commit),
        "%": "%",
    }
    command = re.sub("%([OABLPSXY%])", lambda found: placeholders[found[1]], file.command)
    print_base = f"git cat-file blob {file.base}" if file.base else "true"
    steps = [
        "set -e",
        f"{print_base} > {_BASE_FILE}",
        f"git cat-file blob {file.blobs[sides.ours.commit]} > {_OUR_FILE}",
        f"git cat-file blob {file.blobs[sides.theirs.commit]} > {_THEIR_FILE}",
        f"sh -c {shlex.quote(command)}",
        f"blob=$(git hash-object -w --no-filters {_OUR_FILE})",
        f"rm -f {_BASE_FILE} {_OUR_FILE} {_THEIR_FILE}",
        r"tree=$(printf '100644 blob %s\tresult\n' $blob | git mktree)",
        "commit=$(git commit-tree -m Result $tree)",
        f"git update-ref {_RESULT_REF} $commit",
    ]
    return "\n".join(steps)


def _single_quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"
