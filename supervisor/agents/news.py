"""What an agent is told when it has waited for others, and how long it can wait."""

from collections.abc import Callable

from msgspec import Struct


class Report(Struct, frozen=True):
    """News of an agent's children, or of a question."""

    text: str
    reported: tuple[str, ...] = ()  # the endings and the questions that it tells of


class Patience(Struct, frozen=True):
    """How long the caller of a tool will wait for its result."""

    seconds: float = float("inf")
    lost: Callable[[], bool] = lambda: False
