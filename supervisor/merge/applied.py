"""What the user asks of `ramet apply`, and what it reports. This is plain data, and quick to import."""

from dataclasses import dataclass

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.model import Session
from ramet.supervisor.settings.schema import HISTORIES
from ramet.supervisor.text import listing, one_line

WORKING_FILES = "working files"


@dataclass(frozen=True, kw_only=True)
class ApplyOptions:
    """What the user asks of `ramet apply`. Where a part of the shape is None, the session's setting holds."""

    tasks: tuple[str, ...] = ()  # none stands for the whole result
    history: str | None = None
    signoff: bool | None = None
    sign: bool | None = None
    uncommitted: bool = False

    def require_sense(self, session: Session) -> None:
        """Raise if the options do not fit together, or do not fit the session."""
        if self.history is not None and self.history not in HISTORIES:
            raise BadInput(f'There is no history "{one_line(self.history)}". Choose one of {listing(HISTORIES)}.')
        session.ids_of(self.tasks)
        given = {"--history": self.history, "--signoff": self.signoff, "--sign": self.sign}
        shaping = listing([flag for flag, value in given.items() if value])
        if shaping and self.uncommitted:
            raise BadInput(f"--uncommitted makes no commits, so {shaping} would have no effect. Leave one of them out.")
        if shaping and session.start.dirty:
            raise BadInput(
                f"Session {session.id} began with --dirty, so its work goes to your working files and makes no "
                f"commits. Leave out {shaping}."
            )

    def require_none(self) -> None:
        """Raise if any option was given, since none goes with `--undo`."""
        if self != ApplyOptions():
            raise BadInput(
                "--undo takes back the whole of the last apply, so it goes with no task and no other option. "
                "Undo first, and then apply what you want."
            )


@dataclass(frozen=True, kw_only=True)
class Commit:
    """A commit that came onto the user's branch, or was taken off it."""

    id: str
    subject: str


@dataclass(frozen=True, kw_only=True)
class Applied:
    """What applying a session's result did to the user's checkout."""

    session: str
    commit: str  # what was delivered
    target: str  # the user's branch, "HEAD" if it is detached, or "working files"
    files: tuple[str, ...]
    commits: tuple[Commit, ...] = ()  # from the oldest to the latest
    tasks: tuple[str, ...] = ()  # if only these were applied


@dataclass(frozen=True, kw_only=True)
class Undone:
    """What taking an apply back did to the user's checkout."""

    session: str
    commit: str  # what had been delivered
    target: str
    files: tuple[str, ...]
    commits: tuple[Commit, ...] = ()
    pushed_to: tuple[str, ...] = ()  # the remote branches that hold some of those commits
