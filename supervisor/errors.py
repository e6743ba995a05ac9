"""Exit codes, and the errors that users are meant to read."""

from collections.abc import Callable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    INCOMPLETE = 1
    BAD_INPUT = 2
    NO_SANDBOX = 3
    PAUSED = 4


class RametError(Exception):
    """Names the thing, the cause and the fix."""

    exit: int = Exit.INCOMPLETE


class BadInput(RametError):
    exit = Exit.BAD_INPUT


class NoSandbox(RametError):
    exit = Exit.NO_SANDBOX


class Stopped(RametError):
    """A supervisor stopped before it had done what was asked. It carries that one's exit code."""

    def __init__(self, text: str, code: int) -> None:
        super().__init__(text)
        self.exit = code


class OutOfSpace(Exception):
    """Marks an error whose cause is a full disk or an exhausted quota."""


class DiskFull(RametError):
    def __init__(self) -> None:
        super().__init__("No space left on device. Make room, then run `ramet resume`.")


class TaskFailure(Exception):
    """Ends one attempt as `failed`. The text is its reason."""


class Denied(Exception):
    """A tool call is not made. The text goes back to the model."""


class Unavailable(TaskFailure):
    """Something outside the task is down or used up. The attempt is paused, for `resume` to continue."""

    def __init__(self, reason: str, over: Callable[[], bool] = lambda: False) -> None:
        super().__init__(reason)
        self.over = over  # whether it is known to be back


def disk_is_full(error: Exception | str) -> bool:
    """Git and the worker report it only in words."""
    return any(words in str(error) for words in ("No space left on device", "Disk quota exceeded"))
