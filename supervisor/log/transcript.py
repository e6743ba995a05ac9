"""The records of an attempt's own file, and the conversation that is folded from them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from ramet.supervisor.log.events import Record, Usage

Stop = Literal["end", "cut_off", "refused"]


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, which need not be JSON


class AgentStarted(Record, frozen=True):
    api: str
    model: str
    max_reply_tokens: int
    system: str
    tools: tuple[ToolSchema, ...]


class UserSaid(Record, frozen=True):
    text: str
    inbox: int = 0  # how many of the task's messages have now been read
    reported: tuple[str, ...] = ()  # children whose endings this tells of
    briefed: int = 0  # the attempt whose brief this is


class ModelCalled(Record, frozen=True):
    sha256: str  # of the request


class ModelReplied(Record, frozen=True):
    text: str
    calls: tuple[ToolCall, ...]
    stop: Stop
    usage: Usage
    blocks: tuple[dict[str, Any], ...] = ()  # the provider's own form, where it must be passed back intact


class ModelFailed(Record, frozen=True):
    reason: str


class ToolStarted(Record, frozen=True):
    call: str
    outcome: str | None = None  # for an edit, the fingerprint that the file will have once it is made
    allowed_by: str | None = None  # for a tool that approvals cover


class ToolFinished(Record, frozen=True):
    call: str
    output: str
    failed: bool = False
    reported: tuple[str, ...] = ()


class CommandStarted(Record, frozen=True):
    command: str


class CommandPrinted(Record, frozen=True):
    text: str


class CommandExited(Record, frozen=True):
    code: int
    output: str


class SetupStarted(Record, frozen=True):
    command: str


class SetupExited(Record, frozen=True):
    code: int
    output: str


Turn = UserSaid | ModelReplied | ToolFinished
_OfCommands = CommandStarted | CommandPrinted | CommandExited | SetupStarted | SetupExited
Step = Turn | AgentStarted | ModelCalled | ModelFailed | ToolStarted | _OfCommands


@dataclass
class Conversation:
    """All that a model request is built from."""

    start: AgentStarted | None = None
    turns: list[Turn] = field(default_factory=list)
    unanswered: list[ToolCall] = field(default_factory=list)
    under_way: ToolStarted | CommandStarted | None = None  # begun, with no recorded end
    exited: CommandExited | None = None
    inbox: int = 0
    briefed: int = 0
    reported: set[str] = field(default_factory=set)

    def apply(self, step: Step) -> None:
        match step:
            case AgentStarted():
                self.start = step
            case UserSaid():
                self.inbox = max(self.inbox, step.inbox)
                self.briefed = max(self.briefed, step.briefed)
                self.reported.update(step.reported)
            case ModelReplied():
                self.unanswered = list(step.calls)
            case ToolStarted() | CommandStarted():
                self.under_way = step
            case CommandExited():
                self.under_way, self.exited = None, step
            case ToolFinished():
                self.under_way = None
                del self.unanswered[0]
                self.reported.update(step.reported)
        if isinstance(step, Turn):
            self.turns.append(step)
