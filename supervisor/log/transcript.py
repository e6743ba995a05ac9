"""The records of an attempt's own file, and the conversation that is folded from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.log.blobs import Blobs
from ramet.supervisor.log.events import Record, Usage
from ramet.supervisor.log.images import Image

Stop = Literal["end", "cut_off", "refused", "broken"]


class Ending(NamedTuple):
    """How a turn ended. Only `end` is a good ending, and `why` says what was wrong with any other."""

    stop: Stop
    why: str = ""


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
    provider: str | None = None  # its row in the table of providers. A server that is not known has none
    context: int | None = None  # the window that each request asks for, which only Ollama needs

    def can_read_reasoning_under(self, earlier: "AgentStarted") -> bool:
        """Return whether all is the same to which a provider binds the reasoning that its model writes."""
        bound = ("api", "provider", "model", "system", "tools", "revision")
        return all(getattr(self, name) == getattr(earlier, name) for name in bound)


class UserSaid(Record, frozen=True):
    """The agent is given a prompt, a message or a notice."""

    text: str
    inbox: int = 0  # how many of the task's messages have now been read
    reported: tuple[str, ...] = ()  # children whose endings this tells of
    briefed: int = 0  # the attempt whose brief this is
    told: bool = False  # another vendor's agent got it with a tool's result, and not as its next prompt
    compacting: bool = False  # it asks for the summary that is to replace the conversation
    about: Literal["cut_off", "broken", "no_change"] | None = None  # the fault of the last reply, which this tells of
    topic: str | None = None  # what this is Ramet's latest word on, so that it is told once
    scouted: int = 0  # the scout's attempt up to which its answers have now been passed on
    reminds: bool = False  # it reminds the agent of its goal
    preface: bool = False  # it comes before the objective, and is the same for siblings
    images: tuple[Image, ...] = ()
    withdraws: Literal["new_images", "all_images"] | None = None  # the provider refused them, so they are sent no more


class Compacted(Record, frozen=True):
    """From here on, the model is shown `text` in place of all earlier turns."""

    text: str
    summary: str  # the model's own part of it
    requests: int = 0  # how many of the user's requests for one it meets
    images: tuple[Image, ...] = ()  # those that the model is still shown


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
    why: str = ""  # what was wrong with it, unless `stop` is "end"


class ModelFailed(Record, frozen=True):
    """A model call has ended without a reply."""

    reason: str
    interrupted: bool = False  # a message stopped the call, and nothing went wrong
    reasoning_refused: bool = False  # the provider would not take back the reasoning so far, so it is sent no more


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
    images: tuple[Image, ...] = ()


class JobStarted(Record, frozen=True):
    """A background command is about to start."""

    job: int
    command: str


class JobEnded(Record, frozen=True):
    """A background command is found to have ended."""

    job: int
    code: int | None  # None if it died with its sandbox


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
    stop: Stop = "end"
    why: str = ""  # what was wrong with the turn, unless `stop` is "end"


class ModelRelayed(Record, frozen=True):
    """Another vendor's agent calls a model through Ramet."""

    model: str
    sha256: str


Turn = UserSaid | ModelReplied | ToolFinished
_CommandStep = CommandStarted | CommandPrinted | CommandExited | SetupStarted | SetupExited | JobStarted | JobEnded
_ExternalAgentStep = GuestStarted | ThreadOpened | TurnStarted | TurnEnded | ModelRelayed
Step = Turn | AgentStarted | Compacted | ModelCalled | ModelFailed | ToolStarted | _CommandStep | _ExternalAgentStep


@dataclass
class Thread:
    """How far another vendor's agent has got. It keeps the conversation itself."""

    id: str | None = None
    untold: list[str] = field(default_factory=list)  # messages that it has not yet shown to have read
    offered: int = 0  # how many of those its current turn began with
    in_turn: bool = False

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
        if isinstance(step, ModelReplied | TurnEnded):
            del self.untold[: self.offered]
            self.offered = 0


@dataclass
class Answer:
    """How far an agent of either kind has got with ending a turn well."""

    text: str = ""  # the last reply that ended well, with all of its parts
    flaw: Ending | None = None  # of the last turn, until the agent has been asked again
    continuations: int = 0  # these two count the times in a row that it has been asked again
    repeats: int = 0
    has_called: bool = False  # it has called a tool at some time
    told_of_no_change: bool = False
    earlier_text: str = ""  # what it had replied by then, unless it has gone on to call a tool
    _parts: list[str] = field(default_factory=list)
    _is_guest: bool = False  # the replies are those within a turn of another vendor's agent

    def apply(self, step: Step) -> None:
        match step:
            case UserSaid():
                self._hear(step)
            case ModelCalled() | TurnStarted():
                self.flaw = None
                self._is_guest = isinstance(step, TurnStarted)
            case ModelReplied():
                self._add_reply(step)
            case TurnEnded():
                self._end_turn(Ending(step.stop, step.why), step.reply)

    def _hear(self, said: UserSaid) -> None:
        if said.about == "cut_off":
            self.continuations += 1
        elif said.about == "broken":
            self.repeats += 1
        elif said.about == "no_change":
            self.told_of_no_change = True
            self.earlier_text = self.text
        if said.briefed:  # which opens a new attempt
            self.continuations = 0
            self.repeats = 0
            self._parts.clear()
            self.earlier_text = ""
        if said.about or said.briefed:
            self.flaw = None

    def _add_reply(self, reply: ModelReplied) -> None:
        if reply.calls and reply.stop == "end":
            self.has_called = True
            self.earlier_text = ""
            self._parts.clear()
        if not self._is_guest:
            # The words that go with a tool call are no part of a report.
            self._end_turn(Ending(reply.stop, reply.why or reply.text), "" if reply.calls else reply.text)

    def _end_turn(self, ending: Ending, text: str) -> None:
        if ending.stop == "end":
            self.text = "".join([*self._parts, text])
            self._parts.clear()
            self.continuations = 0
            self.repeats = 0
            return
        self.flaw = ending
        if ending.stop == "cut_off":
            self._parts.append(text)


def unanswered_images(turns: Sequence[Turn]) -> list[Image]:
    """Return the images that have come since the model's last reply among these turns."""
    images: list[Image] = []
    for turn in reversed(turns):
        if isinstance(turn, ModelReplied):
            break
        images[:0] = turn.images
    return images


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
    scouted: int = 0
    reported: set[str] = field(default_factory=set)
    thread: Thread = field(default_factory=Thread)
    answer: Answer = field(default_factory=Answer)
    started_at: int = 0  # the turns before `start` may be another model's
    reasoning_from: int = 0  # the model can no longer take back the reasoning of the turns before this
    compacted: Compacted | None = None
    hidden: int = 0  # how many turns that summary stands for
    compacting: bool = False
    jobs: dict[int, str] = field(default_factory=dict)  # the command of each job that has no recorded end
    last_job: int = 0
    inherited: tuple[Turn, ...] = ()  # the parent's turns, if the child started with those
    preface: UserSaid | None = None
    blobs: Blobs | None = field(default=None, compare=False)  # where the bytes of its images are
    # What `models/folding.py` has worked out from the turns so far. It only saves time.
    folds: dict[type, object] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def shown(self) -> list[Turn]:
        """The turns that the model sees, with a summary in place of those that were compacted."""
        if self.compacted:
            return [UserSaid(self.compacted.text, images=self.compacted.images), *self.turns[self.hidden :]]
        if self.preface:
            return [*self.inherited, self.preface, *self.turns]
        return self.turns

    @property
    def end_of_shared_prefix(self) -> UserSaid | None:
        """The last turn that siblings send too. After its first reply, an agent has a longer prefix of its own."""
        if self.compacted or any(isinstance(turn, ModelReplied) for turn in self.turns):
            return None
        return self.preface

    @property
    def images(self) -> list[Image]:
        """The images in the next request."""
        return [image for turn in self.shown if not isinstance(turn, ModelReplied) for image in turn.images]

    @property
    def new_images(self) -> list[Image]:
        """Those of the images that have come since the model's last reply, and not with a parent's conversation."""
        return unanswered_images(self.shown if self.compacted else self.turns)

    def apply(self, step: Step) -> None:
        self.thread.apply(step)
        if not self.compacting:
            self.answer.apply(step)
        match step:
            case AgentStarted():
                if self.start is None or not step.can_read_reasoning_under(self.start):
                    self.reasoning_from = len(self.turns)
                self.start = step
                self.started_at = len(self.turns)
            case ModelFailed() if step.reasoning_refused:
                self.reasoning_from = len(self.turns)
            case Compacted():
                self.compacted = step
                self.hidden = len(self.turns)
                self.compacting = False
                self.unanswered = []
            case UserSaid(preface=True):
                self.preface = step
                return
            case UserSaid():
                if step.withdraws:
                    self._withdraw_images(only_new=step.withdraws == "new_images")
                self.compacting |= step.compacting
                self.inbox = max(self.inbox, step.inbox)
                self.briefed = max(self.briefed, step.briefed)
                self.scouted = max(self.scouted, step.scouted)
                self.reported.update(step.reported)
            case ModelReplied():
                self.unanswered = list(step.calls)
            case ToolStarted() | CommandStarted():
                self.under_way = step
            case JobStarted():
                self.jobs[step.job] = step.command
                self.last_job = step.job
            case JobEnded():
                self.jobs.pop(step.job, None)
            case CommandExited():
                self.under_way = None
                self.exited = step
            case ToolFinished():
                self.under_way = None
                del self.unanswered[:1]
                self.reported.update(step.reported)
        if isinstance(step, Turn):
            self.turns.append(step)

    def _withdraw_images(self, *, only_new: bool) -> None:
        """Take the images out of all turns, or out of those since the model's last reply."""
        replies = [index for index, turn in enumerate(self.turns) if isinstance(turn, ModelReplied)]
        if only_new and replies and replies[-1] >= self.hidden:
            self.turns[replies[-1] :] = _without_images(self.turns[replies[-1] :])
            return
        self.turns[self.hidden :] = _without_images(self.turns[self.hidden :])
        if self.compacted:
            self.compacted = replace(self.compacted, images=())
        if not only_new:
            self.inherited = tuple(_without_images(self.inherited))
            self.reasoning_from = len(self.turns)  # since earlier reasoning is bound to the images


def _without_images(turns: Sequence[Turn]) -> list[Turn]:
    return [turn if isinstance(turn, ModelReplied) else replace(turn, images=()) for turn in turns]
