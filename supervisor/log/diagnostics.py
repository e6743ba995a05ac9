"""Turning an error into a reason, and keeping the traceback of one that is Ramet's own fault."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from ramet.sandbox.backend import SandboxError
from ramet.supervisor.errors import RametError, TaskFailure, first_exception, lack_of
from ramet.supervisor.log.events import Noticed
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.store import SessionFolder

current_session = ContextVar[SessionFolder]("current_session")


@contextmanager
def noticing(journal: Journal, doing: str) -> Iterator[None]:
    """Turn an error in the block into a notice, for a step on which no task's outcome depends."""
    try:
        yield
    except Exception as error:
        if journal.failed:
            raise
        notice = f"{doing} failed: {describe(first_exception(error))}"
        if notice not in journal.state.notices:
            journal.append(Noticed(notice))


def describe(error: Exception) -> str:
    """Return the reason to show for an error. An unexpected one also has its traceback logged."""
    if isinstance(error, TaskFailure | RametError | SandboxError | OSError):
        return str(error)
    if lack := lack_of(error):
        return str(lack.error())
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
