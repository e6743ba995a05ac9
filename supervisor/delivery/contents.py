"""What is to be delivered."""

from dataclasses import dataclass

from ramet.supervisor.delivery.pieces import Piece, Revert, pieces_of, reverts_of
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Pieces of work on top of a commit that the receiver has. The check has passed on the tree of `commit`."""

    onto: str
    commit: str
    pieces: tuple[Piece, ...]
    reverts: tuple[Revert, ...] = ()
    has_history: bool = True  # False if only the files of `commit` count, so that every shape is made from the pieces

    @property
    def keys(self) -> tuple[str, ...]:
        """The names under which the log knows its pieces and its reverts."""
        return (*(piece.key for piece in self.pieces), *(revert.commit for revert in self.reverts))


def whole_result(repo: Repository, session: Session) -> Contents:
    """Return all of the session's result. This blocks."""
    if session.result is None:
        raise RametError(f"Session {session.id} has no result on which the check passed.")
    return Contents(
        onto=session.foundation,
        commit=session.result,
        pieces=tuple(pieces_of(repo, session)),
        reverts=tuple(reverts_of(repo, session)),
    )
