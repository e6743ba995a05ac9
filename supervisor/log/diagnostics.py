"""Turning an error into a reason, and keeping the traceback of one that is Ramet's own fault."""

from contextlib import suppress
from contextvars import ContextVar

from ramet.sandbox.backend import SandboxError
from ramet.supervisor.errors import RametError, TaskFailure
from ramet.supervisor.log.store import SessionFolder

current_session = ContextVar[SessionFolder]("current_session")


def describe(error: Exception) -> str:
    """Return the reason to show for an error. An unexpected one also has its traceback logged."""
    if isinstance(error, TaskFailure | RametError | SandboxError | OSError):
        return str(error)
    # structlog takes a fifth of a second to import, and most sessions never need it.
    import structlog

    processors: list[structlog.typing.Processor] = [
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    with suppress(OSError), current_session.get().private_file("diagnostics.log") as file:
        log = structlog.wrap_logger(structlog.WriteLogger(file), processors)
        log.error("unexpected error", exc_info=error)
    return f"a fault in Ramet ({type(error).__name__}: {error}); the session's diagnostics.log has the details"
