"""Exit codes, and the errors that users are meant to read."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    INCOMPLETE = 1
    BAD_INPUT = 2
    NO_SANDBOX = 3
    PAUSED = 4


class RametError(Exception):
    """Names the thing, the cause and the fix."""

    exit = Exit.INCOMPLETE


class BadInput(RametError):
    exit = Exit.BAD_INPUT


class NoSandbox(RametError):
    exit = Exit.NO_SANDBOX


class TaskFailure(Exception):
    """Ends one attempt as `failed`. The text is its reason."""
