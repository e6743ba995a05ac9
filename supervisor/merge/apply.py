"""`ramet apply`: the only code that changes the user's checkout."""

from dataclasses import dataclass

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.checkout import dependency_folders, working_tree
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.text import listing


@dataclass(frozen=True)
class Applied:
    session: str
    commit: str  # the result
    target: str  # the user's branch, "HEAD" if it is detached, or "working files"
    files: tuple[str, ...]


def moved_head(repo: Repository, session: Session) -> str | None:
    """The user's HEAD, if it has to be synced into the result before that can be applied.

    Refuses a branch that was reset or rewritten since.
    """
    head, tip = repo.resolve("HEAD"), session.lines[e.ROOT].tip if e.ROOT in session.lines else None
    if session.start.dirty or not head or not tip:
        return None
    if not session.settings.base and not repo.is_ancestor(session.foundation, head):
        raise RametError(
            f"Nothing was changed. The result is built on {session.foundation[:12]}, which your branch does not hold, "
            "so applying it would bring that commit in as well. For the session's own changes alone: "
            f"ramet diff --session {session.id} | git apply --3way. For all of it: git merge {session.start.branch}"
        )
    if repo.is_ancestor(head, tip):
        return None
    return None if session.result and repo.is_ancestor(tip, head) else head


def apply_result(repo: Repository, session: Session) -> Applied:
    """Either the whole result is applied and the user's own changes stay, or nothing changes."""
    result = session.result
    if result is None:
        where = f" What it merged is at {session.line_ref(e.ROOT)}." if session.merged_anything else ""
        raise RametError(f"Session {session.id} has no result on which the check passed.{where}")
    if repo.resolve(result) is None:
        raise RametError(f"The result of session {session.id}, {result}, is no longer in this repository.")
    if session.start.dirty:
        return Applied(session.id, result, "working files", _write_files(repo, session, result))
    target, head = repo.current_branch() or "HEAD", repo.resolve("HEAD")
    if head and repo.is_ancestor(result, head):
        return Applied(session.id, result, target, ())
    if not head or not repo.is_ancestor(head, result):
        raise RametError(
            f"{target} has commits that the result lacks, and the two have not passed the check together. Nothing was "
            f"changed. To merge them yourself: git merge {session.start.branch}"
        )
    merge = (
        "merge",
        "--ff-only",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--no-verify-signatures",
        "--no-squash",
        "--quiet",
    )
    answer = repo.git(*merge, result, check=False)
    if answer.code:
        raise RametError(
            f"Nothing was changed. Git says:\n{answer.errors}\nDeal with that, then run `ramet apply` again."
        )
    return Applied(session.id, result, target, tuple(repo.changed_files(head, result)))


def applied_earlier(repo: Repository, session: Session) -> Applied | None:
    """If the session has finished, and the user's checkout has its result already."""
    result = session.result
    if not result or not session.has_result or session.unfinished:
        return None
    if session.start.dirty:
        return Applied(session.id, result, "working files", ()) if repo.resolve(_mark(session)) == result else None
    return (
        Applied(session.id, result, repo.current_branch() or "HEAD", ()) if repo.is_ancestor(result, "HEAD") else None
    )


def _mark(session: Session) -> str:
    """The ref of the result that was last written to the working files."""
    return f"{session.refs}/applied"


def _write_files(repo: Repository, session: Session, result: str) -> tuple[str, ...]:
    """The base holds the user's uncommitted work, so only the session's own changes go in, and stay uncommitted."""
    mark = _mark(session)
    with working_tree(repo, dependency_folders(repo, session.settings.dependencies)) as (now, scratch_index):
        merged = repo.merge(repo.commit(now, [session.start.base], "Working files"), result)
        # What an earlier `apply` wrote is no edit of the user's.
        if not merged.clean and (earlier := repo.resolve(mark)):
            merged = repo.merge(repo.commit(now, [earlier], "Working files"), result)
        if not merged.clean:
            raise RametError(
                "Nothing was changed: your edits since the session began conflict with it in "
                f"{listing(merged.conflicts)}. "
                "Undo those, or take what you need from `ramet diff`."
            )
        # `read-tree` would write over an ignored file without a word.
        added = repo.git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", now, merged.tree).fields
        if taken := [path for path in added if (repo.root / path).is_file() or (repo.root / path).is_symlink()]:
            raise RametError(f"Nothing was changed: the result would overwrite {listing(taken)}. Move that away first.")
        repo.git("read-tree", "-m", "-u", now, merged.tree, env=scratch_index)
    repo.set_refs({mark: result})
    return tuple(repo.changed_files(now, merged.tree))
