"""The records of `session.jsonl`. docs/log.md is their reference."""

import re

from msgspec import Struct

from ramet.supervisor.log.states import State
from ramet.supervisor.settings.schema import Settings, TaskSpec

FORMAT = 1
ROOT = 0  # the line into which top-level tasks merge


def _tag(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()


class Record(Struct, frozen=True, omit_defaults=True, tag=_tag):
    pass


class Usage(Struct, frozen=True):
    """`input_tokens` includes those that were read from or written to the provider's cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))


class SessionStarted(Record, frozen=True):
    format: int
    session: str
    title: str
    repository: str
    base: str
    dirty: bool  # the base is a snapshot of uncommitted changes
    branch: str
    settings: Settings


class SandboxProved(Record, frozen=True):
    backend: str


class SessionStopped(Record, frozen=True):
    exit: int
    reason: str | None = None


class Noticed(Record, frozen=True):
    """Something that the user should know."""

    text: str


class TaskAdded(Record, frozen=True):
    spec: TaskSpec
    line: int = ROOT
    lead: bool = False


class CancelRequested(Record, frozen=True):
    task: str
    reason: str
    by_name: bool  # the work is no longer wanted, so its absence is no failure


class TaskEnded(Record, frozen=True):
    task: str
    state: State
    attempt: int | None = None  # the one that speaks for the task
    reason: str | None = None


class MessageSent(Record, frozen=True):
    task: str
    sender: str  # "user", "parent" or "ramet"
    text: str
    interrupt: bool = False


class AttemptStarted(Record, frozen=True):
    attempt: int
    task: str
    start: str


class AttemptMoved(Record, frozen=True):
    attempt: int
    state: State
    reason: str | None = None
    result: str | None = None


class WorkSaved(Record, frozen=True):
    attempt: int
    commit: str
    extras: dict[str, str] = {}


class WorktreeKept(Record, frozen=True):
    attempt: int
    path: str
    reason: str


class TokensUsed(Record, frozen=True):
    attempt: int
    usage: Usage


class CheckStarted(Record, frozen=True):
    check: int
    command: str
    commit: str


class CheckFinished(Record, frozen=True):
    check: int
    passed: bool
    output: str


class LineMoved(Record, frozen=True):
    line: int
    old: str | None
    new: str
    green: bool | None  # None until the check has been run on `new`
    attempts: tuple[int, ...] = ()


class BranchMoved(Record, frozen=True):
    old: str | None
    new: str


Event = (
    SessionStarted
    | SandboxProved
    | SessionStopped
    | Noticed
    | TaskAdded
    | CancelRequested
    | TaskEnded
    | MessageSent
    | AttemptStarted
    | AttemptMoved
    | WorkSaved
    | WorktreeKept
    | TokensUsed
    | CheckStarted
    | CheckFinished
    | LineMoved
    | BranchMoved
)
