"""Bringing a delivery into the user's working files, beside their own edits and whatever an earlier `apply` left."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ramet.supervisor.errors import RametError
from ramet.supervisor.git import checkout
from ramet.supervisor.git.merging import Merged
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.combining import keep_both_insertions
from ramet.supervisor.merge.receipts import Receipt, read_receipt, receipt_refs
from ramet.supervisor.text import listing


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The working files at one moment."""

    tree: str
    index: str  # the path of a scratch index of that tree
    left: Receipt | None  # the session's last apply to the working files, if they still hold it uncommitted


@contextmanager
def snapshot(repo: Repository, session: Session) -> Iterator[Snapshot]:
    """Yield the working files as they are. An ignored file counts only if an apply of this session has written it."""
    receipts = uncommitted_applies(repo, session)
    written = {path for receipt in receipts for path in repo.changed_files(receipt.before, receipt.after)}
    dependencies = checkout.dependency_folders(repo, session.settings.dependencies)
    with checkout.working_tree(repo, dependencies, written) as (tree, scratch):
        is_left = bool(receipts) and _is_still_there(repo, session, receipts[-1], written, tree)
        yield Snapshot(tree=tree, index=scratch["GIT_INDEX_FILE"], left=receipts[-1] if is_left else None)


def uncommitted_applies(repo: Repository, session: Session) -> list[Receipt]:
    """Return the receipts of the session's applies to the working files alone, from the oldest to the latest."""
    receipts = (read_receipt(repo, ref) for ref in receipt_refs(repo, session.id))
    return [receipt for receipt in receipts if not receipt.is_committed]


def with_tasks_already_there(repo: Repository, session: Session, tasks: Sequence[str]) -> list[str]:
    """Return `tasks` and those that the working files hold, to be checked together. An empty list means all."""
    if not tasks or not uncommitted_applies(repo, session):
        return list(tasks)
    with snapshot(repo, session) as files:
        if files.left is None:
            return list(tasks)
        if not files.left.tasks:
            return []
        still_wanted = [name for name in files.left.tasks if not session.task(name).dropped]
        return list(dict.fromkeys([*still_wanted, *tasks]))


def covers(tasks: Collection[str], earlier: Receipt) -> bool:
    """Return whether a delivery of these tasks takes the place of an earlier one."""
    if not tasks:
        return True
    return bool(earlier.tasks) and set(earlier.tasks).issubset(tasks)


def merge_into(repo: Repository, session: Session, tree: str, *, base: str, earlier: str | None, commit: str) -> str:
    """Return the working files' `tree` with the changes from `base` to `commit`. `earlier` is what it has of them."""
    caught_up = None
    # What an earlier `apply` wrote is no edit of the user's, and the result may since have changed it or taken it out.
    if earlier:
        since_earlier = _merge_keeping_insertions(repo, session, tree, _on_top_of(repo, earlier, base), commit)
        if since_earlier.clean:
            caught_up = since_earlier.tree
        # Merging from the base also writes again whatever the user has undone of an earlier `apply`. The lines that
        # it has inserted are on both sides here, so `combine` could double them.
        merged = repo.merge(*_two_sides(repo, base, caught_up or tree, commit))
    else:
        merged = _merge_keeping_insertions(repo, session, tree, base, commit)
    if merged.clean:
        return merged.tree
    if caught_up:
        return caught_up
    raise RametError(
        f"Nothing was changed: your uncommitted edits conflict with the result in {listing(merged.conflicts)}. "
        "Undo those, or take what you need from `ramet diff`."
    )


def _is_still_there(repo: Repository, session: Session, receipt: Receipt, written: set[str], tree: str) -> bool:
    """Return whether the user has neither committed nor thrown away what an apply wrote. They may have edited it.

    `written` holds the paths that this apply or an earlier one has changed.
    """
    base_then = session.start.base if session.start.dirty else receipt.old_head
    base_now = session.start.base if session.start.dirty else repo.resolve("HEAD")
    if not base_then or not base_now:
        return False
    delivered = set(repo.changed_files(base_then, receipt.commit))
    uncommitted = delivered.intersection(repo.changed_files(base_now, tree))
    as_written = uncommitted.difference(repo.changed_files(receipt.after, tree))
    if as_written.intersection(written):
        return True
    return uncommitted == delivered and not delivered.isdisjoint(repo.changed_files(receipt.before, tree))


def _on_top_of(repo: Repository, earlier: str, base: str) -> str:
    """Return an earlier delivery together with what the user has committed since, if the two can be merged."""
    if repo.is_ancestor(base, earlier):
        return earlier
    merged = repo.merge(base, earlier)
    return repo.commit(merged.tree, [base], "An earlier ramet apply") if merged.clean else earlier


def _merge_keeping_insertions(repo: Repository, session: Session, tree: str, base: str, commit: str) -> Merged:
    ours, theirs = _two_sides(repo, base, tree, commit)
    return keep_both_insertions(repo, session.settings, repo.merge(ours, theirs), ours, theirs)


def _two_sides(repo: Repository, base: str, tree: str, commit: str) -> tuple[str, str]:
    """Return commits of the working files and of the delivery, whose common ancestor is `base`."""
    return repo.commit(tree, [base], "Working files"), repo.commit(repo.tree(commit), [base], "The result")
