"""`ramet apply`: the only code that changes the user's checkout. `git/update.py` makes that all or nothing."""

from ramet.supervisor.errors import RametError
from ramet.supervisor.git import checkout
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.swap import ChangedMeanwhile
from ramet.supervisor.git.update import Move, Request, Update, settle, updating
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.apply import Applied, applied_ref, target_of
from ramet.supervisor.merge.combining import keep_both_insertions
from ramet.supervisor.merge.result_branch import require_adopted
from ramet.supervisor.text import listing


def ready_checkout(repo: Repository) -> list[str]:
    """Mend an earlier `apply` that was cut short, and return what was done. Raise if none can begin now."""
    reports = settle(repo)
    _require_no_operation(repo)
    return reports


def apply_result(repo: Repository, session: Session) -> Applied:
    """Apply the whole result and keep the user's own changes, or else change nothing and raise."""
    result = session.result
    if result is None:
        where = f" What it merged is at {session.line_ref(e.ROOT)}." if session.merged_anything else ""
        raise RametError(f"Session {session.id} has no result on which the check passed.{where}")
    if repo.resolve(result) is None:
        raise RametError(f"The result of session {session.id}, {result}, is no longer in this repository.")
    require_adopted(repo, session)
    try:
        with updating(repo) as update:
            _require_no_operation(repo)
            target = target_of(repo, session)
            if session.start.dirty:
                files = _write_working_files(repo, session, result, update)
            else:
                files = _fast_forward(repo, session, result, update)
    except (OSError, GitError, ChangedMeanwhile) as error:
        raise RametError(f"Nothing was changed: {error}\nDeal with that, then run `ramet apply` again.") from error
    return Applied(session=session.id, commit=result, target=target, files=files)


def _require_no_operation(repo: Repository) -> None:
    """Raise if the user is in the middle of something in git."""
    if command := checkout.operation_in_progress(repo):
        raise RametError(
            f"Nothing was changed: a {command} is in progress in this checkout. "
            "End it as `git status` says, then run `ramet apply` again."
        )
    if files := checkout.unmerged_files(repo):
        raise RametError(
            f"Nothing was changed: git has unresolved conflicts in {listing(files)}. "
            "Resolve them, then run `ramet apply` again."
        )


def _backup_ref(session: Session, commit: str) -> str:
    """Return the ref that keeps the user's files as they were before an `apply`."""
    return f"{session.refs}/before-apply/{commit[:12]}"


def _fast_forward(repo: Repository, session: Session, result: str, update: Update) -> tuple[str, ...]:
    """Move the user's branch to the result, and return the files that this changed."""
    branch = repo.current_branch()
    target = branch or "HEAD"
    head = repo.resolve("HEAD")
    if head and repo.is_ancestor(result, head):
        return ()
    if not head or not repo.is_ancestor(head, result):
        raise RametError(
            f"{target} has commits that the result lacks, and the two have not passed the check together. Nothing was "
            f"changed. To merge them yourself: git merge {session.start.branch}"
        )
    files = repo.changed_files(head, result)
    ref = f"refs/heads/{branch}" if branch else "HEAD"
    move = Move(ref=ref, old=head, new=result, reason=f"merge {result}: Fast-forward")
    # A file with an uncommitted change is never touched, so HEAD holds every file that is.
    update.carry_out(Request(old=head, new=result, move=move, backup_ref=_backup_ref(session, head)))
    return tuple(files)


def _write_working_files(repo: Repository, session: Session, result: str, update: Update) -> tuple[str, ...]:
    """Write the session's own changes to the working files, uncommitted, and return the files that this changed.

    The result cannot go onto the branch, because its base holds the user's uncommitted work.
    """
    dependencies = checkout.dependency_folders(repo, session.settings.dependencies)
    with checkout.working_tree(repo, dependencies) as (current_tree, scratch):
        new_tree = _merge_with_working_files(repo, session, current_tree, result)
        files = repo.changed_files(current_tree, new_tree)
        before = repo.commit(current_tree, [session.start.base], "Working files before ramet apply")
        ref = applied_ref(session)
        request = Request(
            old=before,
            new=new_tree,
            move=Move(ref=ref, old=repo.resolve(ref), new=result, reason="ramet"),
            backup_ref=_backup_ref(session, before),
            scratch_index=scratch["GIT_INDEX_FILE"],
        )
        update.carry_out(request)
    return tuple(files)


def _merge_with_working_files(repo: Repository, session: Session, current_tree: str, result: str) -> str:
    """Return the tree that has both the result and the user's edits since the session began."""
    caught_up = None
    # What an earlier `apply` wrote is no edit of the user's, and the result may since have changed it or taken it out.
    if earlier := repo.resolve(applied_ref(session)):
        since_earlier = _merge_keeping_insertions(repo, session, current_tree, earlier, result)
        if since_earlier.clean:
            caught_up = since_earlier.tree
        # Merging from the base also writes again whatever the user has undone of an earlier `apply`. The lines that
        # it has inserted are on both sides here, so `combine` could double them.
        merged = repo.merge(repo.commit(caught_up or current_tree, [session.start.base], "Working files"), result)
    else:
        merged = _merge_keeping_insertions(repo, session, current_tree, session.start.base, result)
    if merged.clean:
        return merged.tree
    if caught_up:
        return caught_up
    raise RametError(
        "Nothing was changed: your edits since the session began conflict with it in "
        f"{listing(merged.conflicts)}. Undo those, or take what you need from `ramet diff`."
    )


def _merge_keeping_insertions(repo: Repository, session: Session, tree: str, base: str, result: str) -> Merged:
    working_files = repo.commit(tree, [base], "Working files")
    return keep_both_insertions(repo, session.settings, repo.merge(working_files, result), working_files, result)
