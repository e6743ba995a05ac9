"""The commit that `--pr-each` pushes for a task. The functions here block."""

from dataclasses import replace

from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.pieces import Piece, pieces_of_work
from ramet.supervisor.delivery.received import Received
from ramet.supervisor.delivery.reshaping import reshape
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.graph import CommitGraph
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.events import PushStarted
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt


def unshaped_work(repo: Repository, session: Session, attempt: Attempt) -> Contents:
    """Return the attempt's work as it was saved."""
    return Contents(onto=attempt.base, commit=attempt.tip, pieces=tuple(pieces_of_work(repo, session, attempt)))


def shaped_work(repo: Repository, session: Session, attempt: Attempt, receiver: str | None) -> Contents:
    """Return the attempt's work in the session's shape. `receiver` is the tip of the task's branch on the remote.

    Shaping twice gives two commits, so one that is on record for this work is taken again.
    """
    contents = unshaped_work(repo, session, attempt)
    for earlier in reversed(attempt.task.attempts):
        if earlier.push is None:
            continue
        pushed = earlier.push.commit or earlier.tip
        has_arrived = receiver is not None and repo.is_ancestor(pushed, receiver)
        if earlier.tip == attempt.tip:
            if has_arrived or can_push_again(repo, session, earlier.push):
                return replace(contents, commit=pushed)
        elif has_arrived:
            return replace(contents, commit=_follow_up(repo, session, contents, earlier, pushed))
    return reshape(repo, session, contents, Shape.of(session.settings))


def can_push_again(repo: Repository, session: Session, push: PushStarted) -> bool:
    """Return whether the commit that was made for a push is still there, and has the shape that is wanted now."""
    if push.commit is None or push.history is None:
        return False
    shape = Shape(history=push.history, signoff=push.signoff, sign=push.sign)
    return shape == Shape.of(session.settings) and repo.resolve(push.commit) is not None


def _follow_up(repo: Repository, session: Session, contents: Contents, earlier: Attempt, pushed: str) -> str:
    """Return a commit of the contents on top of `pushed`, which stands for the work of an earlier attempt."""
    old = pieces_of_work(repo, session, earlier)
    held = {*CommitGraph(repo.git, [pushed], [session.start.base]).parents, *(piece.after for piece in old)}
    new = [_since(piece, earlier) for piece in contents.pieces if piece.after not in held]
    received = Received(bases=(pushed,), deliveries=(), commits=frozenset(held))
    return reshape(repo, session, replace(contents, pieces=(*old, *new)), Shape.of(session.settings), received).commit


def _since(piece: Piece, earlier: Attempt) -> Piece:
    """Return a piece of the task's own without the part that the earlier attempt had."""
    if piece.task is earlier.task and piece.base == earlier.base:
        return replace(piece, base=earlier.tip, before=earlier.tip)
    return piece
