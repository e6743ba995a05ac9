"""`ramet resume --from`: making a checkpoint a stored session of this clone."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ramet.supervisor.checkpoint import layout
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import sessions_of
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.states import FINAL, WITH_WORKER
from ramet.supervisor.log.store import SessionFolder, list_sessions
from ramet.supervisor.text import one_line
from ramet.supervisor.worktrees.preflight import make_home

_MOVED_NOTICE = (
    "The session has moved to another machine. Your files may hold a few steps more than this conversation shows, so "
    "look at them before you repeat an edit."
)


def restore(repo: Repository, source: Path) -> SessionFolder:
    """Store the checkpoint in `source` as a session of this clone, and return that session's folder.

    If this clone has the session already, and at least as far on, that one is used.
    """
    if not (source / layout.LOG).is_file():
        raise BadInput(f"--from: {source} holds no checkpoint. Name the folder that --checkpoint was given.")
    try:
        session = SessionFolder(source).read()
    except LogError as error:
        raise BadInput(f"--from: {error}") from None
    if not re.fullmatch("[0-9a-f]+", session.id) or repo.in_place:
        raise BadInput(f"--from: {source} can be resumed only in a clone of its own repository. Go to one.")
    make_home()
    stored = (folder for folder in list_sessions(repo.common) if folder.id == session.id)
    folder = next(stored, SessionFolder(sessions_of(repo.common) / session.id))
    if folder.log.exists():
        if not layout.holds_all_records(folder.log, of=source / layout.LOG):
            raise BadInput(
                f"This clone has its own, different copy of session {session.id}. Use a fresh clone, or remove that "
                f"copy: ramet gc --session {session.id} --force --older-than 1ms"
            )
        return folder
    bundled_refs = _unbundle(repo, source / layout.BUNDLE, session)
    _restore_refs(repo, session, bundled_refs)
    _copy_logs(source, folder)
    return folder


def arrival(repo: Repository, session: Session) -> list[e.Event]:
    """Return the events that record the move to this clone, and tell each agent that was at work about it."""
    events: list[e.Event] = [e.SessionMoved(str(repo.root), repo.current_branch())]
    for task in session.unfinished:
        if task.spec.prompt and task.state in WITH_WORKER:
            events.append(e.MessageSent(task.id, "ramet", _MOVED_NOTICE, passive=True))
    return events


def _unbundle(repo: Repository, bundle: Path, session: Session) -> dict[str, str]:
    """Store the bundle's objects in the repository, and return the session's refs as the bundle has them."""
    needed = _read_prerequisite(bundle)
    if not repo.resolve(needed):
        is_shallow = (repo.common / "shallow").exists()
        depth = "--depth=1 " if is_shallow else ""
        raise BadInput(
            f"The session builds on {needed[:12]}, which this clone lacks. Fetch it: git fetch {depth}origin {needed}"
        )
    answer = repo.git("bundle", "unbundle", str(bundle.absolute()), check=False)
    if answer.code:
        raise BadInput(f"--from: {bundle} is damaged: {answer.errors}")
    refs = {}
    for line in answer.text.splitlines():
        tip, ref = line.split()
        if ref.startswith(f"{session.refs}/"):
            refs[ref] = tip
    _fetch_older_history(repo, refs.values(), needed)
    return refs


def _fetch_older_history(repo: Repository, tips: Iterable[str], base: str) -> None:
    """Give a shallow clone the base's history, if work in the bundle began before the base, as a pull request may."""
    if not (repo.common / "shallow").exists():
        return
    revisions = "".join(f"{tip}\n" for tip in tips).encode()
    if repo.git("rev-list", "--quiet", "--stdin", stdin=revisions, check=False).code == 0:
        return
    options = ["--quiet", "--unshallow", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
    answer = repo.git("fetch", *options, "origin", base, check=False)
    if answer.code:
        raise BadInput(
            "The session builds on commits that this shallow clone lacks, and they could not be fetched: "
            f"{one_line(answer.errors, 200)} Fetch them: git fetch --unshallow"
        )


def _read_prerequisite(bundle: Path) -> str:
    """Return the commit that the bundle builds on, which its header names after a minus sign."""
    try:
        with bundle.open("rb") as file:
            commits: list[bytes] = re.findall(rb"(?m)^-([0-9a-f]+)", file.read(200))
        return commits[0].decode()
    except (OSError, IndexError):
        raise BadInput(f"--from: {bundle} is missing or damaged. Restore the whole folder.") from None


def _restore_refs(repo: Repository, session: Session, bundled_refs: dict[str, str]) -> None:
    """Make the session's refs and its result branch in this clone.

    The bundle may be ahead of the log, which is right about all but the work of unfinished attempts. Recovery makes
    the refs of the lines from the log.
    """
    refs = {ref: tip for ref, tip in bundled_refs.items() if "/attempts/" not in ref and "/lines/" not in ref}
    for attempt in session.attempts.values():
        ref = session.attempt_ref(attempt)
        tip = attempt.commit if attempt.state in FINAL else bundled_refs.get(ref)
        has_work = bool(attempt.commit) or tip != attempt.start
        if tip and has_work:
            refs[ref] = tip
    repo.set_refs(refs)
    branch = f"refs/heads/{session.start.branch}"
    # After `resume --check` has taken the line back, the bundle may no longer hold the branch's last commit.
    if session.branch_commit and not repo.resolve(branch) and repo.resolve(session.branch_commit):
        repo.swap_ref(branch, None, session.branch_commit)


def _copy_logs(source: Path, folder: SessionFolder) -> None:
    """Copy the logs and the blobs, so that the session's folder appears either whole or not at all."""
    folder.path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.path.parent.parent) as scratch:
        # The draft lies two folders down, where no listing of sessions finds it.
        draft = Path(scratch, "restoring", "session")
        draft.mkdir(mode=0o700, parents=True)
        for name in layout.FOLDERS:
            if (source / name).is_dir():
                shutil.copytree(source / name, draft / name, copy_function=shutil.copyfile)
        shutil.copyfile(source / layout.LOG, draft / layout.LOG)
        os.rename(draft, folder.path)
