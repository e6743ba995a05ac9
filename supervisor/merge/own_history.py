"""Tidying the commits that a task has made, before anything else can come to build on them. The functions here block.

Only a task's own commits are made again. Those that are settled stay as they are, and stay among its ancestors: its
bases, what it has landed, what is on the line of its children, the user's commits in a sync, and those of a pull
request that it tends. A parent's commits are tidied before they go onto that line, so a settled commit never needs it.
"""

from collections.abc import Collection, Sequence

from ramet.supervisor.git.graph import independent
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.rewriting import Commit, commits_beyond, make_again
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.markers import files_with_new_markers


def settled_commits(session: Session, attempt: Attempt) -> list[str]:
    """Return the commits that neither the attempt nor Ramet may rewrite. The same goes for their ancestors."""
    commits = [earlier.base for earlier in attempt.chain]
    commits += [earlier.tip for earlier in attempt.chain if earlier.state is State.MERGED]
    if line := session.lines.get(attempt.own_line):
        commits += [move.new for move in line.moves]
    if attempt.task.added.sync:
        commits.append(attempt.task.added.sync)
    if attempt.tending and attempt.task.spec.prompt:
        commits.append(attempt.tending.head)
    return list(dict.fromkeys(commits))


def own_changes(repo: Repository, attempt: Attempt) -> list[str]:
    """Return the files for whose changes the attempt answers. What its pull request had already is not among them."""
    changed = repo.changed_files(attempt.base, attempt.tip)
    if not attempt.tending:
        return changed
    since_it_began = set(repo.changed_files(attempt.first_of_tending.start, attempt.tip))
    return [path for path in changed if path in since_it_began]


def is_built_upon(attempt: Attempt) -> bool:
    """Return whether other work may hold the attempt's commits, as it can after a resume. They must then stay."""
    if attempt.built_upon_by:
        return True
    original = attempt.original
    return original is not None and (original.state is State.MERGED or is_built_upon(original))


def new_markers_in_work(repo: Repository, attempt: Attempt) -> list[str]:
    """Return the files in which the work has added conflict markers. The user's own do not count against a sync."""
    marked = files_with_new_markers(repo, attempt.base, attempt.tip)
    synced = attempt.task.added.sync
    if marked and synced:
        return sorted(set(marked) & set(files_with_new_markers(repo, synced, attempt.tip)))
    return marked


def without_marked_commits(repo: Repository, session: Session, attempt: Attempt) -> str:
    """Return the attempt's work, with each commit that has conflict markers folded into the one that follows it."""
    if attempt.tip == attempt.base or repo.parents(attempt.tip) == (attempt.base,):
        return attempt.tip
    commits = commits_beyond(repo, attempt.tip, settled_commits(session, attempt))
    marked = _marked(repo, commits[:-1])
    if not marked:
        return attempt.tip
    stand_ins: dict[str, list[str]] = {}  # for each commit, those that its children get as parents
    left_out: dict[str, list[Commit]] = {}  # for each marked commit, itself and the marked ones right beneath it
    for commit in commits:
        parents = [new for parent in commit.parents for new in stand_ins.get(parent, [parent])]
        folded = [earlier for parent in commit.parents for earlier in left_out.get(parent, [])]
        if commit.id in marked:
            stand_ins[commit.id] = parents
            left_out[commit.id] = [*folded, commit]
            continue
        if folded:
            parents = independent(repo.git, parents)
        message = _joint_message(session, [*folded, commit])
        stand_ins[commit.id] = [make_again(repo, commit, tree=commit.tree, parents=parents, message=message)]
    return stand_ins[attempt.tip][0]


def with_files_amended(
    repo: Repository, session: Session, attempt: Attempt, source: str, paths: Collection[str]
) -> str | None:
    """Return the attempt's work with these files as `source` has them, or None if it has no commit to amend.

    Each file changes in the commit that gave it its last content, so no commit is added and none can conflict.
    """
    stand_ins: dict[str, str] = {}
    for commit in commits_beyond(repo, attempt.tip, settled_commits(session, attempt)):
        tree = commit.tree
        if finished := set(paths).difference(repo.changed_files(commit.id, attempt.tip)):
            tree = repo.with_files(tree, source, finished)
        parents = list(dict.fromkeys(stand_ins.get(parent, parent) for parent in commit.parents))
        stand_ins[commit.id] = make_again(repo, commit, tree=tree, parents=parents, message=commit.message)
    return stand_ins.get(attempt.tip)


def _marked(repo: Repository, commits: Sequence[Commit]) -> set[str]:
    """Return those of the commits that have markers which none of the settled commits beneath them has."""
    settled_beneath: dict[str, set[str]] = {}
    marked = set()
    for commit in commits:
        beneath = {settled for parent in commit.parents for settled in settled_beneath.get(parent, {parent})}
        settled_beneath[commit.id] = beneath
        new_to_each = [set(files_with_new_markers(repo, settled, commit.id)) for settled in beneath]
        if new_to_each and set.intersection(*new_to_each):
            marked.add(commit.id)
    return marked


def _joint_message(session: Session, commits: Sequence[Commit]) -> str:
    """Return the message of one commit that stands for all these. What the child wrote counts before Ramet's words."""
    if len(commits) == 1:
        return commits[0].message
    by_the_child = [commit.message for commit in commits if f"\nRamet-Session: {session.id}\n" not in commit.message]
    if by_the_child:
        return "\n".join(dict.fromkeys(by_the_child))
    return next((commit for commit in commits if len(commit.parents) == 1), commits[0]).message
