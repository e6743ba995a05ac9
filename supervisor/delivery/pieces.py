"""Taking a line apart into the changes that each task made. The functions here block.

A task that has landed once is one piece. A parent's landing holds the pieces of its children, and between and after
those the pieces that it made itself.
"""

from dataclasses import dataclass

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt, Task


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One task's change, as two pairs of commits."""

    attempt: Attempt
    base: str  # from `base` to `work` is the change as the task made it
    work: str
    before: str  # from `before` to `after` is the change as it landed, with whatever was combined or generated
    after: str

    @property
    def task(self) -> Task:
        return self.attempt.task


def pieces_of(repo: Repository, session: Session) -> list[Piece]:
    """Return the pieces that the root line holds, in the order in which they landed. A sync is a piece too."""
    root = session.lines.get(e.ROOT)
    if root is None:
        return []
    return _Walk(repo, session, root.tip).pieces_on_root()


class _Walk:
    """Follows the moves of the lines that lead to one commit."""

    def __init__(self, repo: Repository, session: Session, tip: str) -> None:
        self._repo = repo
        self._session = session
        rows = repo.git("rev-list", "--parents", tip, f"^{session.start.base}").text.splitlines()
        self._parents = {commit: parents for commit, *parents in map(str.split, rows)}
        self._seen: set[str] = set()  # the moves, by their commit, that an earlier landing has brought

    def pieces_on_root(self) -> list[Piece]:
        moves = self._session.lines[e.ROOT].moves
        return [piece for move in moves if move.new in self._parents for piece in self._landed_by(move)]

    def _landed_by(self, move: e.LineMoved) -> list[Piece]:
        """Return the pieces of a move. Its commit is the last in a row of merges, one for each of its attempts."""
        landings = []
        after = move.new
        for number in reversed(move.attempts):
            attempt = self._session.attempts[number]
            # A sync has the user's history as its first parent.
            before = self._parents[after][-1 if attempt.task.added.sync else 0]
            landings.append(Piece(attempt=attempt, base=attempt.base, work=attempt.tip, before=before, after=after))
            after = before
        return [piece for landing in reversed(landings) for piece in self._with_children(landing)]

    def _with_children(self, landing: Piece) -> list[Piece]:
        """Return the pieces of the children that a parent's landing has brought, and the parent's own among them."""
        attempt = landing.attempt
        line = self._session.lines.get(attempt.own_line)
        if line is None:
            return [landing]
        pieces = []
        reached = None
        for move in line.moves:
            if not self._repo.is_ancestor(move.new, attempt.tip):
                continue
            if move.new not in self._seen:
                self._seen.add(move.new)
                pieces += self._landed_by(move) if move.attempts else self._own(attempt, reached, move.new)
            reached = move.new
        return pieces + self._own(attempt, reached, attempt.tip)

    def _own(self, attempt: Attempt, line_tip: str | None, work: str) -> list[Piece]:
        """Return what a parent's `work` adds to its line and to its base, if it adds anything."""
        bases = [earlier.base for earlier in attempt.chain if self._repo.is_ancestor(earlier.base, work)]
        base = bases[-1] if bases else attempt.base
        if line_tip and self._repo.is_ancestor(base, line_tip):
            base = line_tip
        elif line_tip and not self._repo.is_ancestor(line_tip, base):
            base = self._repo.commit(self._repo.merge(base, line_tip).tree, [base, line_tip], "What others did")
        if not self._repo.changed_files(base, work):
            return []
        return [Piece(attempt=attempt, base=base, work=work, before=base, after=work)]
