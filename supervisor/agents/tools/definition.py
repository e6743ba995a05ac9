"""What a tool is: its arguments, and the entry that says how a call is treated."""

import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from enum import Enum, auto
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import msgspec
from msgspec import Struct

from ramet.ipc import messages as m
from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.habits import other_way
from ramet.supervisor.approvals.judge import Finding
from ramet.supervisor.errors import Denied
from ramet.supervisor.extensions.servers import ServerImage
from ramet.supervisor.log import events as e
from ramet.supervisor.log.images import Image
from ramet.supervisor.log.transcript import ToolCall, ToolSchema
from ramet.supervisor.models.json_text import json_object
from ramet.supervisor.text import did_you_mean, encodable, one_line

A = TypeVar("A")
A_co = TypeVar("A_co", covariant=True)

_MAX_ARGUMENTS = 1 << 20
# Some servers turn schemas into grammars, and fail on bounds and patterns. `parse` enforces those anyway.
_SHOWN_KEYWORDS = ("type", "items", "description", "default")


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of each tool's arguments. A subclass's docstring and field descriptions are what the model reads."""

    name: ClassVar[str]

    @classmethod
    @cache
    def schema(cls) -> ToolSchema:
        (parameters,) = msgspec.json.schema(cls)["$defs"].values()
        del parameters["title"]
        del parameters["description"]
        parameters["properties"] = {name: _shown(field) for name, field in parameters["properties"].items()}
        return ToolSchema(cls.name, _in_paragraphs(inspect.cleandoc(cls.__doc__ or "")), parameters)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Check the values that a model gave. A null counts as left out, and a quoted number as a number."""
        given = {key: value for key, value in values.items() if value is not None}
        try:
            return msgspec.convert(given, cls, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            takes = ", ".join(cls.__struct_fields__) or "no arguments"
            raise Denied(f"Bad arguments: {error}. {cls.name} takes {takes}.") from None


class Signature(Protocol[A_co]):
    """A tool's name and arguments: a subclass of `Arguments`, or what an MCP server has declared."""

    @property
    def name(self) -> str: ...

    def schema(self) -> ToolSchema: ...

    def parse(self, values: dict[str, Any]) -> A_co: ...


class Result(NamedTuple):
    """What a call gives back to the model."""

    output: str
    failed: bool = False
    reported: tuple[str, ...] = ()  # the children whose endings it tells of
    is_unbounded: bool = False  # the output may have any length, and is shortened once the hooks have seen it
    images: tuple[Image, ...] = ()
    server_images: tuple[ServerImage, ...] = ()  # these enter the sandbox once the hooks have passed the result


class RunsIn(Enum):
    """Where a tool does its work. An external agent has its own sandbox tools, so it gets only the last kind."""

    WORKER = auto()
    COMMAND_SLOT = auto()  # in the worker too, but as one of the `max_commands` commands that may run at once
    SUPERVISOR = auto()


class Writes(Enum):
    """Whether a call changes the worktree. On a cluster, the files are fetched after each call that may have."""

    NEVER = auto()
    MAYBE = auto()
    ALWAYS = auto()  # so it is refused where the worktree is read-only, and no observer has it


class Repeat(Enum):
    """What becomes of a call that was under way when its worker or supervisor died."""

    SAFE = auto()  # it is made again
    NEVER = auto()  # the model is told that its outcome is unknown


class RepeatUnlessDone(Struct, Generic[A], frozen=True):
    """Such a call is made again, unless the file already has the fingerprint that was foreseen for it."""

    preview: Callable[[ToolContext, A], Awaitable[m.EditPreview]]
    report: Callable[[A], str]  # the output of a call that turns out to have been made


class ApprovalRequest(Struct, frozen=True):
    """What the rules, or else the user, must allow before a call is made."""

    line: str  # the call, as the user is shown it
    findings: Sequence[Finding]
    access: e.Access | None = None  # what the task is granted if it is allowed


class Tool(Struct, Generic[A], frozen=True, kw_only=True):
    """One tool. No field has a default, so that no tool is allowed anything by oversight."""

    arguments: Signature[A]
    offered: Callable[[ToolContext], bool]  # whether this agent has it. Siblings must get the same answer
    runs_in: RunsIn
    writes: Writes
    repeat: Repeat | RepeatUnlessDone[A]
    # It is None, or it returns None, if only a rule that names the tool can stop the call.
    approval: Callable[[ToolContext, A], Awaitable[ApprovalRequest | None]] | None
    handler: Callable[[ToolContext, A], Awaitable[Result]]


def to_every_agent(_: ToolContext) -> bool:
    return True


def read_call(call: ToolCall, offered: Sequence[Signature[A]]) -> A:
    """Return the call's checked arguments. Refuse a tool that is not among those `offered`."""
    signature = next((signature for signature in offered if signature.name == call.name), None)
    if signature is None:
        names = [signature.name for signature in offered]
        advice = other_way(call.name, names) or did_you_mean(call.name[:100], names, likeness=0.8).strip()
        opening = f'You have no tool "{one_line(call.name)}". {advice}'.strip()
        raise Denied(f"{opening} Yours are: {', '.join(names)}.")
    if len(call.arguments) > _MAX_ARGUMENTS:
        raise Denied(f"The arguments are over the limit of {_MAX_ARGUMENTS} characters. Do it in parts.")
    values = json_object(call.arguments)
    if values is None:
        raise Denied("The arguments are not a complete JSON object. If your reply was cut off, do it in smaller parts.")
    return signature.parse(values)


def require_whole_characters(values: dict[str, Any]) -> None:
    """Refuse arguments that cannot be encoded, for a tool that passes them out of Ramet."""
    text = json.dumps(values, ensure_ascii=False)
    if text != encodable(text):
        raise Denied("The arguments hold half of a surrogate pair, which is no character. Send them again without it.")


def _in_paragraphs(text: str) -> str:
    """Return the text with the lines of each paragraph joined. An example in a code fence keeps its lines."""
    paragraphs = text.split("\n\n")
    return "\n\n".join(part if part.startswith("```") else part.replace("\n", " ") for part in paragraphs)


def _shown(field: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in field.items() if key in _SHOWN_KEYWORDS and value not in ("", (), [])}
