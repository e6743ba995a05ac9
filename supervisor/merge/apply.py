"""`ramet apply`: the only code that changes the user's checkout."""

from dataclasses import dataclass

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.checkout import dependency_folders, working_tree
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.text import listing

_WORKING_FILES = "working files"
# The options keep the user's git configuration from making this anything but a plain fast-forward.
_FAST_FORWARD = (
    "merge",
    "--ff-only",
    "--no-autostash",
    "--no-overwrite-ignore",
    "--no-verify-signatures",
    "--no-squash",
    "--quiet",
)


@dataclass(frozen=True)
class Applied:
    """What applying a session's result did to the user's checkout."""

    session: str
    commit: str  # the result
    target: str  # the user's branch, "HEAD" if it is detached, or "working files"
    files: tuple[str, ...]


def apply_result(repo: Repository, session: Session) -> Applied:
    """Apply the whole result and keep the user's own changes, or else change nothing and raise."""
    result = session.result
    if result is None:
        where = f" What it merged is at {session.line_ref(e.ROOT)}." if session.merged_anything else ""
        raise RametError(f"Session {session.id} has no result on which the check passed.{where}")
    if repo.resolve(result) is None:
        raise RametError(f"The result of session {session.id}, {result}, is no longer in this repository.")
    target = _target(repo, session)
    if session.start.dirty:
        files = _write_working_files(repo, session, result)
    else:
        files = _fast_forward(repo, session, result, target)
    return Applied(session=session.id, commit=result, target=target, files=files)


def already_applied(repo: Repository, session: Session) -> Applied | None:
    """Return where the result is if the session has finished and the user's checkout has it already, or else None."""
    result = session.result
    if not result or not session.has_result or session.unfinished:
        return None
    if session.start.dirty:
        is_applied = repo.resolve(_applied_ref(session)) == result
    else:
        is_applied = repo.is_ancestor(result, "HEAD")
    if not is_applied:
        return None
    return Applied(session=session.id, commit=result, target=_target(repo, session), files=())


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


def _target(repo: Repository, session: Session) -> str:
    if session.start.dirty:
        return _WORKING_FILES
    return repo.current_branch() or "HEAD"


def _applied_ref(session: Session) -> str:
    """Return the ref of the result that was last written to the working files."""
    return f"{session.refs}/applied"


def _fast_forward(repo: Repository, session: Session, result: str, target: str) -> tuple[str, ...]:
    """Move the user's branch to the result, and return the files that this changed."""
    head = repo.resolve("HEAD")
    if head and repo.is_ancestor(result, head):
        return ()
    if not head or not repo.is_ancestor(head, result):
        raise RametError(
            f"{target} has commits that the result lacks, and the two have not passed the check together. Nothing was "
            f"changed. To merge them yourself: git merge {session.start.branch}"
        )
    answer = repo.git(*_FAST_FORWARD, result, check=False)
    if answer.code:
        raise RametError(
            f"Nothing was changed. Git says:\n{answer.errors}\nDeal with that, then run `ramet apply` again."
        )
    return tuple(repo.changed_files(head, result))


def _write_working_files(repo: Repository, session: Session, result: str) -> tuple[str, ...]:
    """Write the session's own changes to the working files, uncommitted, and return the files that this changed.

    The result cannot go onto the branch, because its base holds the user's uncommitted work.
    """
    dependencies = dependency_folders(repo, session.settings.dependencies)
    with working_tree(repo, dependencies) as (current_tree, scratch_index):
        new_tree = _merge_with_working_files(repo, session, current_tree, result)
        _refuse_to_overwrite(repo, current_tree, new_tree)
        repo.git("read-tree", "-m", "-u", current_tree, new_tree, env=scratch_index)
    repo.set_refs({_applied_ref(session): result})
    return tuple(repo.changed_files(current_tree, new_tree))


def _merge_with_working_files(repo: Repository, session: Session, current_tree: str, result: str) -> str:
    """Return the tree that has both the result and the user's edits since the session began."""
    merged = repo.merge(repo.commit(current_tree, [session.start.base], "Working files"), result)
    # What an earlier `apply` wrote is no edit of the user's.
    if not merged.clean and (earlier := repo.resolve(_applied_ref(session))):
        merged = repo.merge(repo.commit(current_tree, [earlier], "Working files"), result)
    if not merged.clean:
        raise RametError(
            "Nothing was changed: your edits since the session began conflict with it in "
            f"{listing(merged.conflicts)}. Undo those, or take what you need from `ramet diff`."
        )
    return merged.tree


def _refuse_to_overwrite(repo: Repository, current_tree: str, new_tree: str) -> None:
    """Raise if a new file would replace an ignored one, which `read-tree` would do without a word."""
    added = repo.git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", current_tree, new_tree).fields
    existing = [path for path in added if (repo.root / path).is_file() or (repo.root / path).is_symlink()]
    if existing:
        raise RametError(f"Nothing was changed: the result would overwrite {listing(existing)}. Move that away first.")
