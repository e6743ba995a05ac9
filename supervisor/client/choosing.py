"""Having a part of the result built and checked, for `apply ID...` and `pr ID...`.

The session's supervisor does both, in sandboxes, whether or not it was running. No line and no branch moves.
"""

from collections.abc import Sequence
from dataclasses import replace

from ramet.supervisor.client.asking import ask
from ramet.supervisor.client.delivery import Say
from ramet.supervisor.client.lookup import repository_of, require_commits
from ramet.supervisor.control import protocol
from ramet.supervisor.delivery import dependence, selecting
from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.pieces import Piece, Revert, pieces_of, reverts_of
from ramet.supervisor.delivery.received import Received, received_by
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.text import plain


def choose(
    repo: Repository, folder: SessionFolder, *, names: Sequence[str], receiver: str | None, verb: str, say: Say
) -> Contents:
    """Return the work of the named tasks on top of what `receiver` has, checked. Raise if it depends on other work.

    `verb` is the command that an error suggests.
    """
    session = require_commits(folder)
    selecting.require_one_result(session)
    pieces = pieces_of(repo, session)
    wanted = {piece.key for piece in selecting.named_pieces(session, pieces, names)}
    received = received_by(repo, session, receiver, session.foundation)
    onto, *other_bases = received.bases
    in_onto = received
    if other_bases:
        # The result was synced after a delivery. No one commit has both, so the delivered work is merged again.
        wanted.update(piece.key for piece in pieces if received.has(piece))
        onto = session.foundation
        in_onto = received_by(repo, session, None, onto)
    offered = offered_pieces(pieces, in_onto)
    chosen = [piece for piece in offered if piece.key in wanted]
    if not chosen:
        return Contents(onto=onto, commit=onto, pieces=())
    left_out = [piece for piece in offered if piece.key not in wanted]
    selecting.require_needs(session, chosen, left_out, verb)
    if session.settings.check:
        say("Checking the chosen work without the rest of the result.")
    if reverts := _reverts_of_earlier_work(repo, session, chosen, in_onto):
        outcome = _try_after_reverts(folder, onto, reverts, chosen)
    else:
        (outcome,) = try_each(folder, onto=onto, groups=[chosen])
    if isinstance(outcome, e.ChoiceRefused):
        raise RametError(dependence.why_not_alone(repo, session, outcome, chosen=chosen, left_out=left_out, verb=verb))
    _mention_parents(repo, chosen, left_out, say)
    return outcome


def offered_pieces(pieces: Sequence[Piece], in_onto: Received) -> list[Piece]:
    """Return the pieces that can be merged onto a commit which has this much already."""
    return [piece for piece in pieces if not in_onto.has(piece) and not _syncs_users_branch(piece)]


def try_each(
    folder: SessionFolder, *, onto: str, groups: Sequence[Sequence[Piece]]
) -> list[Contents | e.ChoiceRefused]:
    """Return each group, merged alone onto `onto` and checked, or else why it is not. The checks run side by side."""
    subsets = [e.Subset(onto, onto, tuple(map(selecting.as_change, group))) for group in groups]
    return [
        answer if isinstance(answer, e.ChoiceRefused) else _contents(onto, group, answer.commits)
        for group, answer in zip(groups, _ask(folder, subsets), strict=True)
    ]


def check_alone(folder: SessionFolder, *, onto: str, commits: Sequence[str]) -> list[str | None]:
    """Have each commit checked against `onto`, side by side. Return for each why it did not pass, or None if it did."""
    problems: list[str | None] = []
    for answer in _ask(folder, [e.Subset(onto, commit) for commit in commits]):
        problems.append(dependence.why_refused(answer) if isinstance(answer, e.ChoiceRefused) else None)
    return problems


def _reverts_of_earlier_work(
    repo: Repository, session: Session, chosen: Sequence[Piece], in_onto: Received
) -> list[Revert]:
    """Return the drops that the receiver has yet to get, of tasks that were reopened since and are now chosen."""
    tasks = {piece.task for piece in chosen}
    needed = filter(None, map(in_onto.still_needs, reverts_of(repo, session)))
    return [revert for revert in needed if any(piece.task in tasks for piece in revert.pieces)]


def _try_after_reverts(
    folder: SessionFolder, onto: str, reverts: Sequence[Revert], chosen: Sequence[Piece]
) -> Contents | e.ChoiceRefused:
    undoing = selecting.as_undoing([piece for revert in reverts for piece in revert.pieces])
    (answer,) = _ask(folder, [e.Subset(onto, onto, (*undoing, *map(selecting.as_change, chosen)))])
    if isinstance(answer, e.ChoiceRefused):
        return answer
    reverted, *commits = answer.commits[len(undoing) - 1 :]
    return replace(_contents(reverted, chosen, commits), onto=onto, reverts=tuple(reverts), has_history=False)


def _syncs_users_branch(piece: Piece) -> bool:
    return bool(piece.task.added.sync) and not piece.task.added.from_branch


def _ask(folder: SessionFolder, subsets: Sequence[e.Subset]) -> list[e.ChoicePassed | e.ChoiceRefused]:
    if not subsets:
        return []
    _, choices = ask(repository_of(folder), folder, protocol.CheckSubsets(tuple(subsets)))
    return [choice.answer for choice in choices if choice.answer]


def _contents(onto: str, group: Sequence[Piece], commits: Sequence[str]) -> Contents:
    steps = zip(group, [onto, *commits], commits, strict=False)
    pieces = tuple(replace(piece, before=before, after=after) for piece, before, after in steps)
    return Contents(onto=onto, commit=commits[-1], pieces=pieces)


def _mention_parents(repo: Repository, group: Sequence[Piece], left_out: Sequence[Piece], say: Say) -> None:
    if parents := dependence.parents_beneath(repo, group, left_out):
        say(plain(f"The chosen work started from edits that {selecting.quoted(parents)} made, and those are left out."))
