"""Where sessions are kept, and finding one."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import fold
from ramet.supervisor.log.model import Attempt, Session
from ramet.supervisor.log.records import LogError, Reader
from ramet.supervisor.text import listing, one_line


def ramet_home() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("RAMET_HOME") or Path(state, "ramet")).expanduser().resolve()


def sessions_of(git_folder: Path) -> Path:
    """The folder for a repository, given the git directory that all its worktrees share."""
    name = re.sub(r"[^\w.-]", "_", (git_folder.parent if git_folder.name == ".git" else git_folder).name)[:40]
    return ramet_home() / "sessions" / f"{name}-{hashlib.sha256(bytes(git_folder)).hexdigest()[:8]}"


@dataclass(frozen=True)
class SessionFolder:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def log(self) -> Path:
        return self.path / "session.jsonl"

    @property
    def socket(self) -> Path:
        return self.path / "control.sock"

    @property
    def work(self) -> Path:
        return self.path / "work"

    def transcript(self, session: Session, attempt: Attempt) -> Path:
        """Beneath the parent's, if the task has one."""
        line = attempt.task.line
        above = self.path / "agents" if line == e.ROOT else self.transcript(session, session.attempts[line]).parent
        return above / str(attempt.number) / "transcript.jsonl"

    def reader(self) -> Reader[e.Event]:
        return Reader(self.log, e.Event)

    def read(self, reader: Reader[e.Event] | None = None) -> Session:
        session = fold((reader or self.reader()).new_entries())
        if session is None:
            raise LogError(f"{self.log} is empty: the session ended before it began.")
        return session

    def started(self) -> float | None:
        try:
            return next((entry.time for entry in self.reader().new_entries()), None)
        except LogError:
            return self.log.stat().st_mtime

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the session's one supervisor. The kernel lets go when the process ends, however it ends."""
        with (self.path / "lock").open("a") as claim, (self.path / "alive").open("a") as sign:
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(f"Session {self.id} is already running. `ramet ps` shows it.") from None
            # Readers test this second lock, so that a test never looks like a rival supervisor.
            fcntl.flock(sign, fcntl.LOCK_EX)
            yield

    def is_live(self) -> bool:
        try:
            with (self.path / "alive").open() as sign:
                fcntl.flock(sign, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False


def list_sessions(git_folder: Path | None) -> list[SessionFolder]:
    """Oldest first; those of every repository if `git_folder` is None."""
    logs = (
        sessions_of(git_folder).glob("*/session.jsonl")
        if git_folder
        else ramet_home().glob("sessions/*/*/session.jsonl")
    )
    dated = [(started, log.parent) for log in logs if (started := SessionFolder(log.parent).started())]
    return [SessionFolder(path) for _, path in sorted(dated)]


def find_session(git_folder: Path | None, prefix: str | None) -> SessionFolder:
    sessions = list_sessions(git_folder)
    if not prefix:
        if not sessions:
            raise BadInput("This repository has no session yet. Start one with `ramet run` or `ramet batch`.")
        return sessions[-1]
    matching = [session for session in sessions if session.id.startswith(prefix)]
    if not matching:
        raise BadInput(f'No session starts with "{one_line(prefix)}". `ramet sessions` lists them.')
    if len(matching) > 1:
        raise BadInput(f'"{prefix}" could be {listing([session.id for session in matching])}. Give more of the id.')
    return matching[0]
