"""How a session's result stands to the user's checkout. `applying.py` brings it there."""

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.applied import WORKING_FILES, Applied, Commit
from ramet.supervisor.merge.deliveries import holds_result, is_delivery
from ramet.supervisor.merge.result_branch import require_adopted


def already_applied(repo: Repository, session: Session) -> Applied | None:
    """Return where the result is if the session has finished and the user's checkout has it already, or else None."""
    result = session.result
    if not result or not session.has_result or session.unfinished:
        return None
    if session.start.dirty:
        is_applied = repo.resolve(applied_ref(session)) == result
    else:
        is_applied = _has_result(repo, session, result)
    if not is_applied:
        return None
    try:
        require_adopted(repo, session)
    except RametError:
        return None
    return Applied(session=session.id, commit=result, target=target_of(repo, session), files=())


def _has_result(repo: Repository, session: Session, result: str) -> bool:
    head = repo.resolve("HEAD")
    if head is None or repo.resolve(result) is None:
        return False
    # After `apply --uncommitted`, the user may have committed the very same files in their own way.
    return holds_result(repo, session, head) or repo.tree(head) == repo.tree(result)


def head_to_sync(repo: Repository, session: Session) -> str | None:
    """Return the user's HEAD if it has to be synced into the result before that can be applied, or else None.

    Raise if the user's branch was reset or rewritten since the session began.
    """
    head = repo.resolve("HEAD")
    root = session.lines.get(e.ROOT)
    if session.start.dirty or not head or not root:
        return None
    if not session.settings.base and not repo.is_ancestor(session.foundation, head):
        raise RametError(
            f"Nothing was changed. The result is built on {session.foundation[:12]}, which your branch does not hold, "
            "so applying it would bring that commit in as well. For the session's own changes alone: "
            f"ramet diff --session {session.id} | git apply --3way. For all of it: git merge {session.start.branch}"
        )
    if repo.is_ancestor(head, root.tip) or is_delivery(session, head):
        return None
    if holds_result(repo, session, head):
        # The user has the result already, and has gone on from there.
        return None
    return head


def target_of(repo: Repository, session: Session) -> str:
    if session.start.dirty:
        return WORKING_FILES
    return repo.current_branch() or "HEAD"


def commits_between(repo: Repository, old: str, new: str) -> tuple[Commit, ...]:
    """Return the commits that `new` has and `old` lacks, from the oldest to the latest."""
    listed = repo.git("rev-list", "--reverse", "--topo-order", "--no-commit-header", "--format=%H %s", new, f"^{old}")
    rows = (row.partition(" ") for row in listed.out.decode(errors="replace").split("\n") if row)
    return tuple(Commit(id=commit, subject=subject) for commit, _, subject in rows)


def applied_ref(session: Session) -> str:
    """Return the ref of what a --dirty session last wrote to the working files."""
    return applied_ref_of(session.id)


def applied_ref_of(session_id: str) -> str:
    return f"refs/ramet/{session_id}/applied"
