"""The session's limits on tokens and dollars. Calls that are already under way may take it past them."""

from ramet.supervisor.errors import Unavailable
from ramet.supervisor.log.model import Session


def require_budget(session: Session) -> None:
    """Before each model call."""
    settings, used = session.settings, session.usage
    tokens = used.input_tokens + used.output_tokens
    if settings.max_tokens and tokens >= settings.max_tokens:
        raise _spent(f"{tokens:,} tokens", "--max-tokens")
    if settings.max_cost and session.known_cost >= settings.max_cost:
        raise _spent(f"${session.known_cost:.2f}", "--max-cost")


def _spent(amount: str, flag: str) -> Unavailable:
    return Unavailable(
        f"the session has used {amount}, all of its budget. `ramet resume {flag} N` raises it.", lambda: False
    )
