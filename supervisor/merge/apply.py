"""How a session's result stands to the user's checkout. `applying.py` brings it there."""

from dataclasses import dataclass

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.result_branch import require_adopted

_WORKING_FILES = "working files"


@dataclass(frozen=True)
class Applied:
    """What applying a session's result did to the user's checkout."""

    session: str
    commit: str  # the result
    target: str  # the user's branch, "HEAD" if it is detached, or "working files"
    files: tuple[str, ...]


def already_applied(repo: Repository, session: Session) -> Applied | None:
    """Return where the result is if the session has finished and the user's checkout has it already, or else None."""
    result = session.result
    if not result or not session.has_result or session.unfinished:
        return None
    if session.start.dirty:
        is_applied = repo.resolve(applied_ref(session)) == result
    else:
        is_applied = repo.is_ancestor(result, "HEAD")
    if not is_applied:
        return None
    try:
        require_adopted(repo, session)
    except RametError:
        return None
    return Applied(session=session.id, commit=result, target=target_of(repo, session), files=())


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
    if repo.is_ancestor(head, root.tip):
        return None
    if session.result and repo.is_ancestor(root.tip, head):
        # The user has the result already, and has gone on from there.
        return None
    return head


def target_of(repo: Repository, session: Session) -> str:
    if session.start.dirty:
        return _WORKING_FILES
    return repo.current_branch() or "HEAD"


def applied_ref(session: Session) -> str:
    """Return the ref of the result that was last written to the working files."""
    return f"{session.refs}/applied"
