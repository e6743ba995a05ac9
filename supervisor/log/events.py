"""The records of `session.jsonl`. docs/log.md is their reference."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.log.states import Again, State
from ramet.supervisor.settings.schema import Settings, TaskSpec

FORMAT = 1
ROOT = 0  # the line into which top-level tasks merge

# A task's own check may run a subset of a suite on a red base, so its verdict never stands in for a merge's.
Purpose = Literal["merge", "task", "regenerate"]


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
    cost_usd: float | None = None  # None if the model's price is not known

    def __add__(self, other: "Usage") -> "Usage":
        counts = (getattr(self, name) + getattr(other, name) for name in self.__struct_fields__[:-1])
        costs = [usage.cost_usd for usage in (self, other) if usage != Usage()]
        known = [cost for cost in costs if cost is not None]
        return replace(Usage(*counts), cost_usd=sum(known) if known and known == costs else None)


class TaskAdded(Record, frozen=True):
    spec: TaskSpec
    line: int = ROOT
    lead: bool = False
    sync: str | None = None  # a commit of the user's, which is this task's work
    call: str | None = None  # the tool call that asked for it, so that a repeat after a crash adds nothing


class SessionStarted(Record, frozen=True):
    """It holds the first tasks, so that a crash cannot leave a session with only some of them."""

    format: int
    session: str
    title: str
    repository: str
    checkout: str | None  # the user's branch
    base: str
    dirty: bool  # the base is a snapshot of uncommitted changes
    branch: str
    settings: Settings
    tasks: tuple[TaskAdded, ...]


class SessionResumed(Record, frozen=True):
    settings: Settings
    retry: bool = False


class SandboxProved(Record, frozen=True):
    backend: str


class SessionStopped(Record, frozen=True):
    exit: int
    reason: str | None = None


class Noticed(Record, frozen=True):
    """Something that the user should know."""

    text: str


class CancelRequested(Record, frozen=True):
    task: str
    reason: str
    by_name: bool  # the work is no longer wanted, so its absence is no failure


class TaskEnded(Record, frozen=True):
    task: str
    state: State
    reason: str | None = None


class TaskReopened(Record, frozen=True):
    task: str
    line: int  # the root, if its parent has landed meanwhile
    lanes: tuple[int, ...]


class OverlapFound(Record, frozen=True):
    task: str
    others: tuple[str, ...]
    paths: tuple[str, ...]


class MessageSent(Record, frozen=True):
    task: str
    sender: str  # "user", "parent" or "ramet"
    text: str
    interrupt: bool = False
    call: str | None = None  # as in TaskAdded


class AttemptStarted(Record, frozen=True):
    attempt: int
    task: str
    base: str
    start: str
    lane: int = 1
    brief: str | None = None  # what the agent is told about the attempt before


class AttemptMoved(Record, frozen=True):
    attempt: int
    state: State
    reason: str | None = None
    result: str | None = None
    again: Again | None = None
    conflicts: tuple[str, ...] = ()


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
    tree: str
    purpose: Purpose = "merge"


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
    | SessionResumed
    | SandboxProved
    | SessionStopped
    | Noticed
    | TaskAdded
    | CancelRequested
    | TaskEnded
    | TaskReopened
    | OverlapFound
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
