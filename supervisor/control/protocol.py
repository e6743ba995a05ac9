"""One JSON line from the client, and one back."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from ramet.supervisor.log.events import ApprovalDecided, Goal

MAX_REQUEST = 4 << 20
_ONE_AT_A_TIME = threading.Lock()


class _Request(Struct, frozen=True, tag=True):
    pass


class Send(_Request, frozen=True):
    task: str
    text: str
    interrupt: bool


class Cancel(_Request, frozen=True):
    tasks: tuple[str, ...] | None  # None for all


class Spawn(_Request, frozen=True):
    table: dict[str, Any]  # as in a task file
    on_tip: bool = False
    lead: bool = False
    goal: Goal | None = None


class Peek(_Request, frozen=True):
    """Snapshot a running child without disturbing it."""

    task: str
    attempt: int | None


class Merge(_Request, frozen=True):
    tasks: tuple[str, ...] | None  # None for all
    attempt: int | None


class Discard(_Request, frozen=True):
    tasks: tuple[str, ...]


class Sync(_Request, frozen=True):
    commit: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]+$")]


class Reopen(_Request, frozen=True):
    task: str
    text: str


class PinGoal(_Request, frozen=True):
    goal: Goal


class Answer(_Request, frozen=True):
    decided: ApprovalDecided


class Shell(_Request, frozen=True):
    """Without `pipes`, this only asks for the folder in which the client is to make them."""

    task: str
    attempt: int | None
    pipes: str | None = None
    command: str | None = None
    terminal: list[str] | None = None


class Halt(_Request, frozen=True):
    task: str


class Compact(_Request, frozen=True):
    task: str


class Change(_Request, frozen=True):
    flags: dict[str, str]


class Close(_Request, frozen=True):
    pass


class Watch(_Request, frozen=True):
    """From a terminal interface, for the tasks that it shows."""

    tasks: tuple[str, ...]


class Status(_Request, frozen=True):
    pass


Decision = Cancel | Merge | Discard | Sync | Reopen | PinGoal  # these also work on a session that is not running
Request = Send | Spawn | Answer | Shell | Peek | Halt | Compact | Change | Close | Watch | Status | Decision


class Activity(Struct, frozen=True):
    """What the log does not hold, because it changes by the moment."""

    step: str | None
    pids: tuple[int, ...]
    said: str = ""  # the reply that is arriving. Only `Watch` gets it


class Response(Struct, frozen=True):
    value: Any = None
    error: str | None = None
    exit: int = 0


def to_line(message: Request | Response) -> bytes:
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


@contextmanager
def address(path: Path) -> Iterator[str]:
    """A socket's address holds about a hundred bytes, so a longer path is used from inside its folder."""
    if len(os.fsencode(path)) < 100:
        yield str(path)
    else:
        with _ONE_AT_A_TIME, chdir(path.parent):
            yield path.name
