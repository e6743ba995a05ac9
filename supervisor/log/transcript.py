"""The records of an attempt's own file, and the conversation that is folded from them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from ramet.supervisor.log.events import Record, Usage

Stop = Literal["end", "cut_off", "refused"]


class ToolSchema(Struct, frozen=True):
    """A tool as it is described to the model."""

    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Struct, frozen=True):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str  # as the model wrote them, which need not be JSON


class AgentStarted(Record, frozen=True):
    """The built-in agent starts, with all that its requests hold apart from the turns."""

    api: str
    model: str
    max_reply_tokens: int
    system: str
    tools: tuple[ToolSchema, ...]
    effort: str | None = None
    revision: int = 1  # the way in which requests are built, so that an older log replays as it was sent


class UserSaid(Record, frozen=True):
    """The agent is given a prompt, a message or a notice."""

    text: str
    inbox: int = 0  # how many of the task's messages have now been read
    reported: tuple[str, ...] = ()  # children whose endings this tells of
    briefed: int = 0  # the attempt whose brief this is
    told: bool = False  # another vendor's agent got it with a tool's result, and not as its next prompt
    compacting: bool = False  # it asks for the summary that is to replace the conversation


class Compacted(Record, frozen=True):
    """From here on, the model is shown `text` in place of all earlier turns."""

    text: str
    summary: str  # the model's own part of it
    requests: int = 0  # how many of the user's requests for one it meets


class ModelCalled(Record, frozen=True):
    """A request is about to be sent to the model."""

    sha256: str  # the hash of the request


class ModelReplied(Record, frozen=True):
    """The model's whole reply has arrived."""

    text: str
    calls: tuple[ToolCall, ...]
    stop: Stop
    usage: Usage
    blocks: tuple[dict[str, Any], ...] = ()  # the provider's own form, where it must be passed back intact


class ModelFailed(Record, frozen=True):
    """A model call has ended without a reply."""

    reason: str
    interrupted: bool = False  # a message stopped the call, and nothing went wrong


class ToolStarted(Record, frozen=True):
    """A tool call is about to be made."""

    call: str
    outcome: str | None = None  # for an edit, the fingerprint that the file will have once it is made
    allowed_by: str | None = None  # for a tool that approvals cover


class ToolFinished(Record, frozen=True):
    """A tool call has its result."""

    call: str
    output: str
    failed: bool = False
    reported: tuple[str, ...] = ()


class CommandStarted(Record, frozen=True):
    """A task's command starts."""

    command: str


class CommandPrinted(Record, frozen=True):
    """A task's command prints something."""

    text: str


class CommandExited(Record, frozen=True):
    """A task's command has ended."""

    code: int
    output: str


class SetupStarted(Record, frozen=True):
    """The setup command starts."""

    command: str


class SetupExited(Record, frozen=True):
    """The setup command has ended."""

    code: int
    output: str


class GuestStarted(Record, frozen=True):
    """Another vendor's agent starts. Its replies and tool calls are logged as it reports them."""

    agent: str
    model: str | None
    through: str  # the variable or file whose key or login it uses


class ThreadOpened(Record, frozen=True):
    """Another vendor's agent names its conversation."""

    thread: str | None  # its own id for the conversation. None if it has lost that


class TurnStarted(Record, frozen=True):
    """Another vendor's agent begins a turn."""


class TurnEnded(Record, frozen=True):
    """Another vendor's agent ends its turn."""

    reply: str


class ModelRelayed(Record, frozen=True):
    """Another vendor's agent calls a model through Ramet."""

    model: str
    sha256: str


Turn = UserSaid | ModelReplied | ToolFinished
_CommandStep = CommandStarted | CommandPrinted | CommandExited | SetupStarted | SetupExited
_ExternalAgentStep = GuestStarted | ThreadOpened | TurnStarted | TurnEnded | ModelRelayed
Step = Turn | AgentStarted | Compacted | ModelCalled | ModelFailed | ToolStarted | _CommandStep | _ExternalAgentStep


@dataclass
class Thread:
    """How far another vendor's agent has got. It keeps the conversation itself."""

    id: str | None = None
    untold: list[str] = field(default_factory=list)  # messages that it has not yet shown to have read
    offered: int = 0  # how many of those its current turn began with
    in_turn: bool = False
    reply: str = ""

    def apply(self, step: Step) -> None:
        match step:
            case UserSaid() if not step.told:
                self.untold.append(step.text)
            case ThreadOpened():
                self.id = step.thread
            case TurnStarted():
                self.in_turn = True
                self.offered = len(self.untold)
            case TurnEnded():
                self.in_turn = False
                self.reply = step.reply
        if isinstance(step, ModelReplied | TurnEnded):
            del self.untold[: self.offered]
            self.offered = 0


@dataclass
class Conversation:
    """The state that is folded from transcripts. It holds all that a model request is built from."""

    start: AgentStarted | None = None
    turns: list[Turn] = field(default_factory=list)
    unanswered: list[ToolCall] = field(default_factory=list)
    under_way: ToolStarted | CommandStarted | None = None  # begun, with no recorded end
    exited: CommandExited | None = None
    inbox: int = 0
    briefed: int = 0
    reported: set[str] = field(default_factory=set)
    thread: Thread = field(default_factory=Thread)
    started_at: int = 0  # the turns before `start` may be another model's
    compacted: Compacted | None = None
    hidden: int = 0  # how many turns that summary stands for
    compacting: bool = False

    @property
    def shown(self) -> list[Turn]:
        """The turns that the model sees, with a summary in place of those that were compacted."""
        if self.compacted:
            return [UserSaid(self.compacted.text), *self.turns[self.hidden :]]
        return self.turns

    def apply(self, step: Step) -> None:
        self.thread.apply(step)
        match step:
            case AgentStarted():
                self.start = step
                self.started_at = len(self.turns)
            case Compacted():
                self.compacted = step
                self.hidden = len(self.turns)
                self.compacting = False
                self.unanswered = []
            case UserSaid():
                self.compacting |= step.compacting
                self.inbox = max(self.inbox, step.inbox)
                self.briefed = max(self.briefed, step.briefed)
                self.reported.update(step.reported)
            case ModelReplied():
                self.unanswered = list(step.calls)
            case ToolStarted() | CommandStarted():
                self.under_way = step
            case CommandExited():
                self.under_way = None
                self.exited = step
            case ToolFinished():
                self.under_way = None
                del self.unanswered[:1]
                self.reported.update(step.reported)
        if isinstance(step, Turn):
            self.turns.append(step)
