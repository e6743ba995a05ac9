"""`ramet gc`: removing what dead sessions left, and never work that exists nowhere else."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder, list_sessions
from ramet.supervisor.session import supervisor
from ramet.supervisor.text import count
from ramet.supervisor.views.presenter import Presenter
from ramet.supervisor.worktrees import registry
from ramet.supervisor.worktrees.disk import remove_tree


@dataclass(frozen=True)
class Policy:
    older_than: float
    force: bool
    dry_run: bool


@dataclass
class Outcome:
    session: str
    bytes: int
    freed_bytes: int = 0
    worktrees: int = 0  # saved and removed
    removed: bool = False
    kept_because: str | None = None


def collect(repo: Repository, only: SessionFolder | None, policy: Policy) -> list[Outcome]:
    outcomes = [_collect(repo, folder, policy) for folder in ([only] if only else list_sessions(repo.common))]
    if not policy.dry_run:
        registry.forget_missing(repo)
    return outcomes


def _collect(repo: Repository, folder: SessionFolder, policy: Policy) -> Outcome:
    outcome = Outcome(folder.id, _size(folder.path))
    if folder.is_live():
        outcome.kept_because = "it is running"
        return outcome
    active = folder.log.stat().st_mtime
    try:
        session = folder.read()
        # Not the time of the last record, which may be that of an earlier clean-up.
        active = max([session.started, *(attempt.stopped or attempt.started for attempt in session.attempts.values())])
        if folder.work.exists():
            trees = _worktrees(folder)
            if policy.dry_run:
                outcome.worktrees, outcome.freed_bytes = trees, _size(folder.work)
            else:
                session = supervisor.reopen(
                    repo, folder, lambda _: supervisor.Instructions(only=()), Presenter.silent()
                )
                outcome.worktrees = trees - _worktrees(folder)
                outcome.freed_bytes = max(outcome.bytes - _size(folder.path), 0)
        trouble = _unsaved(folder, session)
        precious = trouble or _precious(repo, folder, session)
    except (RametError, OSError) as error:
        precious = trouble = f"it could not be inspected ({error})"
    if time.time() - active < policy.older_than:
        outcome.kept_because = trouble or "it is recent"
    elif precious and not policy.force:
        outcome.kept_because = f"{precious}; --force removes it"
    else:
        if not policy.dry_run:
            _remove(repo, folder)
        outcome.removed, outcome.freed_bytes = True, outcome.bytes
    return outcome


def _worktrees(folder: SessionFolder) -> int:
    return sum(path.name not in ("shared", "spare") for path in folder.work.glob("*"))


def _unsaved(folder: SessionFolder, session: Session) -> str | None:
    kept = next((attempt.kept for attempt in session.attempts.values() if attempt.kept), None)
    return f"its worktree {kept.path} could not be saved ({kept.reason})" if kept and _worktrees(folder) else None


def _precious(repo: Repository, folder: SessionFolder, session: Session) -> str | None:
    """What would be lost with the session. A branch or tag, the result branch among them, keeps what it holds."""
    if session.unfinished:
        return f"it has {count(len(session.unfinished), 'unfinished task')}"
    refs = repo.refs(session.refs)
    tips = "".join(f"{tip}\n" for tip in refs.values()).encode()
    loose = set(repo.git("rev-list", "--stdin", "--not", "--branches", "--tags", "--remotes", stdin=tips).text.split())
    unmerged = sum(tip in loose for tip in refs.values())
    return f"it has unmerged work under {count(unmerged, 'ref')}" if unmerged else None


def _remove(repo: Repository, folder: SessionFolder) -> None:
    with folder.locked():
        deletions = "".join(f"delete {ref}\n" for ref in repo.refs(f"refs/ramet/{folder.id}"))
        repo.git("update-ref", "--stdin", stdin=deletions.encode())
        remove_tree(folder.path)


def _size(folder: Path) -> int:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.lstat(path).st_size for path in paths if os.path.lexists(path))
