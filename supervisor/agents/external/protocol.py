"""What the ways of speaking to an agent have in common. None does any I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ramet.supervisor.log.events import Usage


@dataclass(frozen=True)
class Opened:
    thread: str


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class Called:
    id: str
    name: str
    arguments: object


@dataclass(frozen=True)
class Returned:
    id: str
    output: str
    failed: bool


@dataclass(frozen=True)
class Ended:
    """Of a turn."""

    error: str | None = None
    usage: Usage | None = None  # by the agent's own account


Report = Opened | Said | Called | Returned | Ended


@dataclass(frozen=True)
class Opening:
    """What a process is started for."""

    folder: str
    thread: str | None  # to carry on
    bridge: Sequence[str] | None  # the command of Ramet's MCP server
    model: str | None = None  # for an agent whose command line cannot name it


class AgentProtocol:
    """By default a process serves one turn, and reads its prompt up to the end of its input."""

    lasting = False

    def __init__(self, opening: Opening) -> None:
        self.outbox: list[str] = []
        self._opening = opening

    def prompt(self, text: str) -> None:
        self.outbox.append(text)

    def cancel(self) -> bool:
        """Ask it to end the turn. False if only stopping its process will do that."""
        return False

    def hear(self, message: dict[str, Any]) -> Iterator[Report]:
        """May raise anything at a message of the wrong shape."""
        raise NotImplementedError


def text_of(content: object) -> str:
    """A string, or the text in a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("path") or "")
    return content if isinstance(content, str) else ""
