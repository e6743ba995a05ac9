"""`ramet resume --from`: making a checkpoint a stored session of this clone."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from ramet.supervisor.checkpoint import layout
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import sessions_of
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.states import FINAL, WITH_WORKER
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.worktrees.preflight import make_home

_MOVED = (
    "The session has moved to another machine. Your files may hold a few steps more than this conversation shows, so "
    "look at them before you repeat an edit."
)


def restore(repo: Repository, source: Path) -> SessionFolder:
    """If this clone has the session already, and as far on, that one is used."""
    if not (source / "session.jsonl").is_file():
        raise BadInput(f"--from: {source} holds no checkpoint. Name the folder that --checkpoint was given.")
    try:
        session = SessionFolder(source).read()
    except LogError as error:
        raise BadInput(f"--from: {error}") from None
    if not re.fullmatch("[0-9a-f]+", session.id) or repo.in_place:
        raise BadInput(f"--from: {source} can be resumed only in a clone of its own repository. Go to one.")
    make_home()
    folder = SessionFolder(sessions_of(repo.common) / session.id)
    if folder.log.exists():
        if not layout.is_behind(source / "session.jsonl", folder.log):
            raise BadInput(
                f"This clone has its own, different copy of session {session.id}. Use a fresh clone, or remove that "
                f"copy: ramet gc --session {session.id} --force --older-than 1ms"
            )
        return folder
    _take_work(repo, source / layout.BUNDLE, session)
    folder.path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.path.parent.parent) as scratch:
        draft = Path(scratch, "one", "down")  # where no listing of sessions finds it
        draft.mkdir(mode=0o700, parents=True)
        for name in ("agents", "blobs"):
            if (source / name).is_dir():
                shutil.copytree(source / name, draft / name, copy_function=shutil.copyfile)
        shutil.copyfile(source / "session.jsonl", draft / "session.jsonl")
        os.rename(draft, folder.path)
    return folder


def arrival(repo: Repository, session: Session) -> list[e.Event]:
    agents = [task for task in session.unfinished if task.spec.prompt and task.state in WITH_WORKER]
    return [
        e.SessionMoved(str(repo.root), repo.current_branch()),
        *(e.MessageSent(task.id, "ramet", _MOVED) for task in agents),
    ]


def _take_work(repo: Repository, bundle: Path, session: Session) -> None:
    try:
        with bundle.open("rb") as file:
            needed = re.findall(rb"(?m)^-([0-9a-f]+)", file.read(200))[0].decode()
    except (OSError, IndexError):
        raise BadInput(f"--from: {bundle} is missing or damaged. Restore the whole folder.") from None
    if not repo.resolve(needed):
        depth = "--depth=1 " * (repo.common / "shallow").exists()
        raise BadInput(
            f"The session builds on {needed[:12]}, which this clone lacks. Fetch it: git fetch {depth}origin {needed}"
        )
    answer = repo.git("bundle", "unbundle", str(bundle.absolute()), check=False)
    if answer.code:
        raise BadInput(f"--from: {bundle} is damaged: {answer.errors}")
    offered = {ref: tip for tip, ref in map(str.split, answer.text.splitlines()) if ref.startswith(f"{session.refs}/")}
    # The bundle may be ahead of the log, which is right about all but the work of unfinished attempts.
    refs = {ref: tip for ref, tip in offered.items() if "/attempts/" not in ref and "/lines/" not in ref}
    for attempt in session.attempts.values():
        tip = attempt.commit if attempt.state in FINAL else offered.get(session.attempt_ref(attempt))
        refs |= {session.attempt_ref(attempt): tip} if tip and (attempt.commit or tip != attempt.start) else {}
    repo.set_refs(refs)
    branch = f"refs/heads/{session.start.branch}"
    if session.branch_commit and not repo.resolve(branch):
        repo.swap_ref(branch, None, session.branch_commit)
