"""What a branch has of the result through commits that no line holds. All but `join_deliveries` block.

A delivery has the tree of a checked commit and a history of its own. The log says what each one holds, and git says
whether a branch has it. So nothing more is logged when a delivery arrives, fails to arrive, or is undone.
"""

from trio.to_thread import run_sync

from ramet.supervisor.git.graph import independent
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.lines import Lines


def is_delivery(session: Session, commit: str) -> bool:
    """Return whether the commit is a delivery. It then has nothing of the user's that the result lacks."""
    return any(made.commit == commit for made in session.deliveries)


def deliveries_in(repo: Repository, session: Session, *commits: str) -> list[e.DeliveryMade]:
    """Return the deliveries that any of these commits holds, with the oldest first."""
    return [made for made in session.deliveries if any(repo.is_ancestor(made.commit, commit) for commit in commits)]


def holds_result(repo: Repository, session: Session, commit: str) -> bool:
    """Return whether `commit`, which may be a name such as HEAD, has all of the result, as it is or as delivered."""
    result = session.result
    if result is None:
        return False
    if repo.is_ancestor(result, commit):
        return True
    held = [made.commit for made in deliveries_in(repo, session, commit)]
    if not held or not repo.is_ancestor(session.foundation, commit):
        return False
    latest = independent(repo.git, [*held, session.foundation])
    return len(latest) == 1 and repo.tree(latest[0]) == repo.tree(result)


async def join_deliveries(session: Session, repo: Repository, lines: Lines, commit: str) -> None:
    """Put the deliveries that the user's `commit` holds into the history of the root line, whose files do not change.

    A sync then merges only what the user has done since. Otherwise git would take the delivered work for the user's
    own, and it would conflict with every later change to the same lines.
    """
    while session.deliveries:
        root = session.lines[e.ROOT]
        tip = root.tip
        joined = await run_sync(_joined, repo, session, tip, commit)
        if joined is None:
            return
        # Work may have landed meanwhile.
        if root.tip == tip:
            await lines.move(e.ROOT, joined, root.green, known=root.known_failures)
            return


def _joined(repo: Repository, session: Session, tip: str, commit: str) -> str | None:
    held = [made.commit for made in deliveries_in(repo, session, commit)]
    lacking = [delivery for delivery in independent(repo.git, held) if not repo.is_ancestor(delivery, tip)]
    if not lacking:
        return None
    return repo.commit(repo.tree(tip), [tip, *lacking], f"Merge the delivered work\n\nRamet-Session: {session.id}\n")
