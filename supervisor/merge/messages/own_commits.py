"""Reading the commits that a task has made, and the files that it has changed. The functions here block."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ramet.ipc.file_sentence import statuses_in
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.messages.rounds import has_merged_children

_FORMAT = "%H %P%x00%(trailers:key=Ramet-Session,valueonly,unfold,separator=%x20)%x00%s%x00%b%x00"


class OwnCommit(Struct, frozen=True):
    """A commit with a task's own edits."""

    id: str
    by_ramet: bool  # Ramet wrote its message, for what the child had left uncommitted
    subject: str
    body: str
    has_message_of_merge: bool = False  # the child gave it this message by amending the merge that follows it


def own_commits(repo: Repository, attempt: Attempt) -> tuple[OwnCommit, ...]:
    """Return the commits of the attempt's round, oldest first, without merges and without its children's."""
    # A repair begins on Ramet's merge of its base. An agent that amends that merge means the commit before it.
    repairs = [other for other in attempt.since_last_landing if other.start in other.replaced and not other.own_side]
    amended = frozenset(repair.base for repair in repairs)
    start = _start_of_round(attempt)
    return _commits_between(repo, start, attempt.tip, amended, first_parents=has_merged_children(attempt))


def _start_of_round(attempt: Attempt) -> str:
    """Return the commit after which the round's work begins. Under `--pr-each` all rounds have the first one's base."""
    if attempt.task.spec.until:
        for earlier in reversed(attempt.chain[:-1]):
            if earlier.counts_as_landed and earlier.base == attempt.base and earlier.tip != attempt.tip:
                return earlier.tip
    return attempt.base


# The queue may stack the same work many times.
@lru_cache(256)
def _commits_between(
    repo: Repository, base: str, tip: str, amended: frozenset[str], *, first_parents: bool
) -> tuple[OwnCommit, ...]:
    """Return the commits that are no merges. A merge of one of the `amended` gives its message to the one before."""
    options = ["--reverse", "--topo-order", "--no-commit-header", "--encoding=UTF-8"]
    if first_parents:
        options.append("--first-parent")
    output = repo.git("rev-list", *options, f"--format={_FORMAT}", tip, f"^{base}", "--").out
    commits = []
    fields = output.decode(errors="replace").split("\0")[:-1]
    for start in range(0, len(fields), 4):
        ids, session, subject, body = fields[start : start + 4]
        commit, *parents = ids.split()
        if len(parents) < 2:
            commits.append(OwnCommit(commit, bool(session), subject, body))
        elif parents[1] in amended and commits and not session:
            commits[-1] = replace(commits[-1], by_ramet=False, subject=subject, body=body, has_message_of_merge=True)
    return tuple(commits)


def own_statuses(repo: Repository, attempts: Iterable[Attempt]) -> dict[str, str]:
    """Return the status of each file that these attempts have changed themselves. They are oldest first."""
    lines = []
    for attempt in attempts:
        if has_merged_children(attempt):
            lines += [commit.id for commit in own_commits(repo, attempt)]
        else:
            lines.append(f"{attempt.tip} {_start_of_round(attempt)}")
    command = ("diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--name-status", "--no-renames")
    return statuses_in(repo.git(*command, stdin="".join(f"{line}\n" for line in lines).encode()).fields)


def statuses_between(repo: Repository, old: str, new: str) -> dict[str, str]:
    """Return the status of each file that differs. For a task's work the gates have asked, so no git is run."""
    statuses = {}
    for change in repo.changes(old, new):
        if change.new and not change.old:
            statuses[change.path] = "A"
        elif change.old and not change.new:
            statuses[change.path] = "D"
        else:
            statuses[change.path] = "M"
    return statuses
