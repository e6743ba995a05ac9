"""The changes that are replayed to lay out a straight line of commits. The functions here block."""

from collections.abc import Sequence
from dataclasses import dataclass

from ramet.supervisor.delivery.pieces import Piece, Revert
from ramet.supervisor.git.graph import CommitGraph
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.task import Attempt


@dataclass(frozen=True, kw_only=True)
class Change:
    """The step from commit `old` to `new`: a piece, its undoing, or a commit of the user's that was synced."""

    attempt: Attempt
    old: str
    new: str
    as_made: tuple[str, str] | None = None  # the same change, before it was merged with other work
    is_users: bool = False
    revert: Revert | None = None
    may_have_markers: bool = False


def changes_of(repo: Repository, piece: Piece, held: Sequence[str]) -> list[Change]:
    """Return what a piece adds to the commits in `held`."""
    attempt = piece.attempt
    if piece.is_share or not piece.task.added.sync:
        as_made = None if piece.base == piece.before else (piece.base, piece.work)
        marked = piece.is_parents_own
        return [Change(attempt=attempt, old=piece.before, new=piece.after, as_made=as_made, may_have_markers=marked)]
    commits = users_commits(repo, piece, held).parents
    return [
        Change(attempt=attempt, old=parents[0], new=commit, is_users=True)
        for commit, parents in commits.items()
        if len(parents) == 1
    ]


def changes_of_revert(revert: Revert) -> list[Change]:
    return [
        Change(
            attempt=piece.attempt,
            old=piece.after,
            new=piece.before,
            revert=revert,
            may_have_markers=piece.is_parents_own,
        )
        for piece in reversed(revert.pieces)
    ]


def users_commits(repo: Repository, sync: Piece, held: Sequence[str]) -> CommitGraph:
    """Return the commits that a sync has brought, apart from those that the commits in `held` have."""
    assert sync.task.added.sync
    return CommitGraph(repo.git, [sync.task.added.sync], [sync.before, *held])
