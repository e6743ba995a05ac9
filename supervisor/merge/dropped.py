"""Noticing work that may bring back what the user has dropped.

A merge cannot do that, since the drop is a later change on the line. But an agent that began with the dropped work in
its files may copy from it, or may keep it when it resolves a conflict with the drop.
"""

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.combining import is_combined
from ramet.supervisor.text import argument, listing, one_line


def notices_of_dropped_work(repo: Repository, session: Session, attempt: Attempt, top: str) -> tuple[str, ...]:
    """Return a notice for each drop in `top` whose work the attempt began with, and whose files it changes."""
    first_base = attempt.since_last_landing[0].base
    notices = []
    for drop in list(session.drops):
        move = drop.move
        began_with_it = any(repo.is_ancestor(dropped.tip, first_base) for dropped in drop.attempts)
        if not began_with_it or repo.is_ancestor(move.new, first_base) or not repo.is_ancestor(move.new, top):
            continue
        shared = set(repo.changed_files(move.old, move.new)) & set(repo.changed_files(attempt.base, attempt.tip))
        if paths := sorted(path for path in shared if not is_combined(session.settings, path)):
            notices.append(
                f"{attempt.task.id} was begun on the work of {listing(move.tasks)}, which you have dropped since, and "
                f"changes {one_line(listing(paths), 300)} too. See that it brings nothing back: "
                f"ramet diff --session {session.id} {argument(attempt.task.id)}"
            )
    return tuple(notices)
