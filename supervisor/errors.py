"""Exit codes, and the errors that users are meant to read."""

import errno
import threading
from collections.abc import Callable
from enum import Enum, IntEnum, StrEnum

FULL_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
# The proxy's answers begin with these. An installer prints them, and only by that can Ramet tell why it failed.
PROXY_REFUSED_STATUS = "Blocked by Ramet"
PROXY_REFUSED_TEXT = "Ramet's sandbox does not allow"
PROXY_FAILED_TEXT = "Ramet's proxy could not reach"


class Exit(IntEnum):
    """The exit codes of the `ramet` command."""

    OK = 0
    INCOMPLETE = 1
    BAD_INPUT = 2
    NO_SANDBOX = 3
    PAUSED = 4


class Cause(StrEnum):
    """Why a task did not land, or is paused. Scripts switch on these values."""

    BLOCKED = "blocked"  # its agent gave up, or a task that it depends on did not land
    MODEL = "model"
    COMMAND = "command"
    LIMIT = "limit"
    SETUP = "setup"
    DEPENDENCIES = "dependencies"
    CHECK = "check"
    CONFLICT = "conflict"
    SCOPE = "scope"  # it changed files that it may not
    HOOK = "hook"
    MACHINE = "machine"
    INTERNAL = "internal"


class RametError(Exception):
    """An error for the user. Its text names the thing, the cause and the fix."""

    exit: int = Exit.INCOMPLETE


class BadInput(RametError):
    """Something that the user gave is wrong, and nothing was done with it."""

    exit = Exit.BAD_INPUT


class NoSandbox(RametError):
    """No sandbox works here, so nothing may run."""

    exit = Exit.NO_SANDBOX


class Stopped(RametError):
    """A supervisor stopped before it had done what was asked. This error carries that supervisor's exit code."""

    def __init__(self, text: str, code: int) -> None:
        super().__init__(text)
        self.exit = code


class OutOfSpace(Exception):
    """Marks an error whose cause is a full disk or an exhausted quota."""


class Shortage(RametError):
    """The machine lacks something, so no task is to blame. The same step may succeed later."""


class Lack(Enum):
    """What a machine can be short of: its name, the cure, and the error numbers that stand for it."""

    DISK = ("disk space", "Make room", FULL_DISK_ERRNOS)
    INODES = ("inodes", "Remove some files", ())
    PROCESSES = ("processes", "End some programs or raise `ulimit -u`", (errno.EAGAIN,))
    DESCRIPTORS = ("file descriptors", "Raise `ulimit -n`", (errno.EMFILE, errno.ENFILE))
    MEMORY = ("memory", "End some programs", (errno.ENOMEM,))

    def __init__(self, what: str, cure: str, numbers: tuple[int, ...]) -> None:
        self.what = what
        self.cure = cure
        self.numbers = numbers

    def error(self) -> Shortage:
        if self is Lack.DISK:
            return DiskFull()
        return Shortage(f"The machine is short of {self.what}. {self.cure}, then run `ramet resume`.")


class DiskFull(Shortage, OutOfSpace):
    """The disk was found to be full after something had failed."""

    def __init__(self) -> None:
        super().__init__("No space left on device. Make room, then run `ramet resume`.")


class TaskFailure(Exception):
    """Ends one attempt as `failed`. The text is its reason. A subclass may set the cause for all of its kind."""

    cause = Cause.INTERNAL

    def __init__(self, reason: str, *, cause: Cause | None = None) -> None:
        super().__init__(reason)
        if cause:
            self.cause = cause


class Denied(Exception):
    """A tool call is not made. The text goes back to the model."""


class Unavailable(TaskFailure):
    """Something outside the task is down or used up. The attempt is paused, for `resume` to continue."""

    def __init__(self, reason: str, over: Callable[[], bool] = lambda: False, *, cause: Cause) -> None:
        super().__init__(reason, cause=cause)
        self.over = over  # tells whether it is known to be back


def first_exception(error: Exception) -> Exception:
    """Return the error itself, or the first one inside it if it is a group."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def cause_of(error: Exception) -> Cause:
    """Return the cause to log for an error that ended an attempt."""
    if isinstance(error, TaskFailure):
        return error.cause
    if isinstance(error, OSError) or isinstance(error.__cause__, OSError) or is_shortage(error):
        return Cause.MACHINE
    return Cause.INTERNAL


def is_out_of_space(error: BaseException | None) -> bool:
    """Return whether the error, or one that it was raised from, says by its type that a disk is full."""
    while error is not None:
        if isinstance(error, OutOfSpace):
            return True
        if isinstance(error, OSError) and error.errno in FULL_DISK_ERRNOS:
            return True
        error = error.__cause__
    return False


def is_shortage(error: BaseException | None) -> bool:
    """Return whether the error, or one that it was raised from, says by its type that the machine lacks something."""
    while error is not None:
        if isinstance(error, Shortage) or lack_of(error):
            return True
        error = error.__cause__
    return False


def lack_of(error: BaseException) -> Lack | None:
    """Return what the system has refused, if that is what this error itself is."""
    if isinstance(error, OutOfSpace):
        return Lack.DISK
    if isinstance(error, OSError):
        return next((lack for lack in Lack if error.errno in lack.numbers), None)
    if isinstance(error, MemoryError):
        return Lack.MEMORY
    if type(error) is RuntimeError and _was_raised_starting_a_thread(error):
        return Lack.PROCESSES
    return None


def _was_raised_starting_a_thread(error: BaseException) -> bool:
    """Python has neither a type nor a number for a thread that cannot be started, so this goes by the place."""
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    return step is not None and step.tb_frame.f_code is threading.Thread.start.__code__
