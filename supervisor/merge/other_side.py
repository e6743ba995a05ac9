"""Finding out whose changes an agent's work conflicts with.

The commits alone tell that, since the other side may be a stack in the queue that has not landed yet.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import listing, one_line

_MAX_NAMED = 8
_MAX_COMMITS = 5000
_MAX_PATHS = 50
_PURPOSE_WIDTH = 500
_FORMAT = "%H%x00%P%x00%(trailers:key=Ramet-Session,key=Ramet-Task,valueonly,unfold,separator=%x20)%x00%s"


class _Commit(NamedTuple):
    id: str
    parents: list[str]
    subject: str
    task: Task | None  # the task of this session for which Ramet made it


def describe_other_side(
    repo: Repository, session: Session, task: Task, ours: str, theirs: str, paths: Sequence[str]
) -> list[str]:
    """Return a line for each task or commit that has changed one of `paths` in `theirs`, the latest first."""
    commits = {commit.id: commit for commit in _commits_of_line(repo, session, task, ours, theirs)}
    changed = _changed_by_each(repo, commits, paths[:_MAX_PATHS])
    lines = list(dict.fromkeys(_describe(commits[commit], files) for commit, files in changed.items()))
    if len(lines) > _MAX_NAMED:
        return [*lines[:_MAX_NAMED], "- Others did too. `git log HEAD..MERGE_HEAD -- FILE` lists them."]
    return lines


def _describe(commit: _Commit, paths: Sequence[str]) -> str:
    files = listing([one_line(path, 300) for path in paths])
    if commit.task is None:
        return f"- The commit {commit.id[:12]} changed {files}: {one_line(commit.subject, _PURPOSE_WIDTH)}"
    kind = "command" if commit.task.spec.command else "objective"
    purpose = one_line(commit.task.spec.objective, _PURPOSE_WIDTH)
    return f'- The task "{commit.task.id}" changed {files}. Its {kind} was: {purpose}'


def _commits_of_line(repo: Repository, session: Session, task: Task, ours: str, theirs: str) -> Iterator[_Commit]:
    """Yield the commits of the line itself that `ours` lacks. A task's own commits are behind its merge."""
    heads = [theirs]
    seen: set[str] = set()
    while heads:
        for commit in _first_parents(repo, session, heads.pop(), ours):
            if commit.id in seen:
                break
            seen.add(commit.id)
            # A sync and a parent put their own history first, and the line so far is their second parent.
            has_line_second = commit.task and (commit.task.added.sync or commit.task is task.parent)
            if has_line_second and len(commit.parents) > 1:
                heads.append(commit.parents[1])
            else:
                yield commit


def _first_parents(repo: Repository, session: Session, head: str, ours: str) -> Iterator[_Commit]:
    # Given paths too, git would leave out a merge whose first parent is in `ours`.
    options = ("--first-parent", f"--max-count={_MAX_COMMITS}", "--no-commit-header", f"--format={_FORMAT}")
    for row in filter(None, repo.git("rev-list", *options, head, f"^{ours}", "--").text.split("\n")):
        commit, parents, trailers, subject = row.split("\0", 3)
        session_id, _, task_id = trailers.partition(" ")
        task = session.tasks.get(task_id) if session_id == session.id else None
        yield _Commit(commit, parents.split(), subject, task)


def _changed_by_each(repo: Repository, commits: dict[str, _Commit], paths: Sequence[str]) -> dict[str, list[str]]:
    """Return, for each commit that has any, those of `paths` in which it differs from its first parent."""
    pairs = "".join(f"{commit.id} {commit.parents[0]}\n" for commit in commits.values() if commit.parents)
    command = ("--literal-pathspecs", "diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-renames", "--", *paths)
    changed: dict[str, list[str]] = {}
    files: list[str] = []
    for field in repo.git(*command, stdin=pairs.encode()).fields:
        if field in commits:
            files = changed.setdefault(field, [])
        else:
            files.append(field)
    return changed
