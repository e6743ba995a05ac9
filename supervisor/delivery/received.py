"""What a branch has of the result already, so that it is not delivered twice. The functions here block."""

from dataclasses import dataclass, replace

from ramet.supervisor.delivery.pieces import Piece, Revert
from ramet.supervisor.git.graph import CommitGraph, independent
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.deliveries import deliveries_in


@dataclass(frozen=True, kw_only=True)
class Received:
    """The commits on which the next delivery builds, and what they hold."""

    # There are several if a branch was delivered to, and the result has since been synced with another.
    bases: tuple[str, ...]
    deliveries: tuple[e.DeliveryMade, ...]
    commits: frozenset[str]  # those that the bases hold, and those for which the deliveries stand

    def has(self, piece: Piece) -> bool:
        return piece.key in self.commits

    def still_needs(self, revert: Revert) -> Revert | None:
        """Return the revert with only the pieces that were delivered and not yet reverted, if there are any."""
        pieces = tuple(filter(self.has, revert.pieces))
        if not pieces or revert.commit in self.commits:
            return None
        return replace(revert, pieces=pieces)


def received_by(repo: Repository, session: Session, receiver: str | None, *onto: str) -> Received:
    """Return what the commit `receiver` has of the session's work, together with what the commits `onto` have."""
    holders = [receiver, *onto] if receiver else onto
    deliveries = deliveries_in(repo, session, *holders)
    candidates = [made.commit for made in reversed(deliveries)]
    if receiver and (root := session.lines.get(e.ROOT)):
        candidates += repo.git("merge-base", "--all", receiver, root.tip, check=False).text.split()
    bases = independent(repo.git, [*candidates, *onto])
    commits = set(CommitGraph(repo.git, bases, [session.start.base]).parents)
    commits.update(piece for made in deliveries for piece in made.pieces)
    return Received(bases=tuple(bases), deliveries=tuple(deliveries), commits=frozenset(commits))
