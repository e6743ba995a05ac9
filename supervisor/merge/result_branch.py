"""What the user has done to the result branch.

Commits on top of it are synced into the result before that is handed over. A branch that was reset or rewritten is
refused, since the session cannot tell what the user meant. A branch that was deleted holds nothing of the user's.
"""

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session


def commit_to_adopt(repo: Repository, session: Session) -> str | None:
    """Return the tip of the result branch if it has commits of the user's that the root line lacks, or else None.

    Raise if the branch was reset or rewritten.
    """
    if session.start.in_place or session.settings.pr_each:
        return None
    branch = session.start.branch
    tip = repo.resolve(f"refs/heads/{branch}")
    if tip is None or tip == session.branch_commit:
        return None
    known = _last_known_commit(repo, session)
    if known and not repo.is_ancestor(known, tip):
        raise RametError(
            f"The result branch {branch} was reset or rewritten: it is at {tip[:12]}, which does not hold "
            f"{known[:12]}. Ramet uses neither. To use the branch as it is, unchecked, merge or push it with git. "
            f"To use the session's result: git update-ref refs/heads/{branch} {known[:12]}. To take work out of the "
            "result, do that and then run `ramet drop ID`."
        )
    # A running session moves the line's ref before the branch, and may have moved both since its state was read.
    root = session.lines.get(e.ROOT)
    if (root and repo.is_ancestor(tip, root.tip)) or repo.is_ancestor(tip, session.line_ref(e.ROOT)):
        return None
    if known is None:
        raise RametError(
            f"The branch {branch} has the name of the result branch, but session {session.id} did not make it. "
            f"Rename it, or bring its commits into the result: ramet sync --session {session.id} {branch}"
        )
    return tip


def require_adopted(repo: Repository, session: Session) -> None:
    """Raise unless the root line holds all that the user has done on the result branch."""
    if commit_to_adopt(repo, session):
        raise not_adopted(session)


def not_adopted(session: Session) -> RametError:
    """Return the error for a result branch with commits that the root line lacks."""
    branch = session.start.branch
    return RametError(
        f"The result branch {branch} has commits of yours that have not been checked with the rest of the result. "
        f"To bring them in: ramet sync --session {session.id} {branch}"
    )


def remove_if_unused(repo: Repository, session: Session) -> None:
    """Delete the result branch if it is still at the base and is not checked out. The next merge makes it again."""
    base = session.start.base
    branch = session.start.branch
    if session.branch_commit != base or session.merged_anything or repo.checked_out_at(branch):
        return
    # This fails, as it should, if the user has moved the branch or has deleted it.
    repo.git("update-ref", "-d", f"refs/heads/{branch}", base, check=False)


def make_again(repo: Repository, session: Session, new: str) -> bool:
    """Make the branch at `new` if the user has deleted it, and return whether that was done."""
    try:
        repo.swap_ref(f"refs/heads/{session.start.branch}", None, new)
    except GitError:
        return False
    return True


def move_past_adopted(repo: Repository, session: Session, new: str) -> str | None:
    """Move the branch on from commits of the user's that `new` holds. Return where it was, or None if it stays."""
    ref = f"refs/heads/{session.start.branch}"
    tip = repo.resolve(ref)
    known = _last_known_commit(repo, session)
    if not tip or not known or not repo.is_ancestor(known, tip) or not repo.is_ancestor(tip, new):
        return None
    try:
        repo.swap_ref(ref, tip, new)
    except GitError:
        return None
    return tip


def _last_known_commit(repo: Repository, session: Session) -> str | None:
    """Return where the session last put the result branch, or the commit that it has synced from there since."""
    put = session.branch_commit
    syncs = [task.added.sync for task in list(session.tasks.values()) if task.added.from_branch and task.last_landed]
    synced = syncs[-1] if syncs else None
    if synced and not (put and repo.is_ancestor(synced, put)):
        return synced
    return put
