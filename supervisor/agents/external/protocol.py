"""What the ways of speaking to an agent have in common. None does any I/O."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from ramet.supervisor.log.events import Usage


class Opened(Struct, frozen=True):
    """The agent has begun or loaded a conversation."""

    thread: str


class Said(Struct, frozen=True):
    """The agent has written to the user."""

    text: str


class Called(Struct, frozen=True):
    """The agent has begun a tool call."""

    id: str
    name: str
    arguments: object


class Returned(Struct, frozen=True):
    """One of the agent's tool calls has finished."""

    id: str
    output: str
    failed: bool


class Ended(Struct, frozen=True):
    """The agent has ended its turn."""

    error: str | None = None
    usage: Usage = field(default_factory=Usage)  # by the agent's own account, and zero where it gives none
    finish: str = ""  # the reason that it gives, if there is no error


Report = Opened | Said | Called | Returned | Ended


class Opening(Struct, frozen=True):
    """What a process is started for."""

    folder: str
    thread: str | None  # to carry on
    bridge: Sequence[str] | None  # the command of Ramet's MCP server
    model: str | None = None  # for an agent whose command line cannot name it
    auth_method: str | None = None  # how the settings say that it logs in
    key_of: str | None = None  # the provider whose key it is given, if any
    temp: str | None = None  # the folder of the images and the output that Ramet hands it
    effort: str | None = None


class AgentProtocol:
    """The base of the ways to speak to an agent. What is to be sent to it collects in `outbox`.

    By default a process serves one turn, and reads its prompt up to the end of its input.
    """

    serves_many_turns = False

    def __init__(self, opening: Opening) -> None:
        self.outbox: list[str] = []
        self._opening = opening

    def prompt(self, text: str) -> None:
        self.outbox.append(text)

    def cancel(self) -> bool:
        """Ask the agent to end the turn. Return False if only stopping its process will do that."""
        return False

    def hear(self, message: dict[str, Any]) -> Iterator[Report]:
        """Yield what the message reports. This may raise anything at a message of the wrong shape."""
        raise NotImplementedError


def text_of(content: object) -> str:
    """Return the text in a string, a content block or a list of them."""
    if isinstance(content, list):
        texts = [text_of(block) for block in content]
        return "\n".join(text for text in texts if text)
    if isinstance(content, dict) and content.get("type") == "image":
        return "[image]"
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("path") or "")
    return content if isinstance(content, str) else ""
