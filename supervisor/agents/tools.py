"""The built-in agent's tools. Each class's docstring and field descriptions are what the model reads."""

import inspect
import re
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Struct

from ramet.supervisor.log.transcript import ToolSchema

Path = Annotated[str, Meta(min_length=1, description="Relative to the repository root, or absolute.")]
ChildId = Annotated[str, Meta(description="The id that subagent_spawn returned.")]
_Seconds = Meta(gt=0, le=86_400)


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    name: ClassVar[str]


class Shell(Tool, frozen=True):
    """Run a bash command at the repository root, and get its output and exit code.

    Each call is a fresh shell: `cd` and variables do not carry over. There is no terminal and no standard input.
    Of long output only the start and the end are shown, so filter it or send it to a file in $TMPDIR.
    A process started with `&` keeps running until you finish.
    """

    name = "shell"
    command: Annotated[str, Meta(min_length=1, max_length=100_000)]
    timeout: Annotated[float, _Seconds, Meta(description="Seconds until the command is killed.")] = 300


class ReadFile(Tool, frozen=True):
    """Read a text file. Each line comes after its number and a tab, which are not part of the file.

    A long file comes in parts, and the last line of a part gives the offset of the next.
    """

    name = "read_file"
    path: Path
    offset: Annotated[int, Meta(ge=1, description="The first line to show, counting from 1.")] = 1
    limit: Annotated[int, Meta(ge=1, description="The most lines to show.")] = 2000


class WriteFile(Tool, frozen=True):
    """Create a file, and its folders, or replace all of a file's content. To change part of a file, use edit_file.

    An existing file keeps its mode, encoding and line endings.
    """

    name = "write_file"
    path: Path
    content: str


class EditFile(Tool, frozen=True):
    """Replace one piece of text in a file, and leave every other byte as it is.

    `old` must occur exactly once, so quote enough of the surrounding lines, with their indentation and without line
    numbers. Write plain newlines even if the file has CRLF. If the edit fails, the file is unchanged and you are shown
    the nearest match.
    """

    name = "edit_file"
    path: Path
    old: Annotated[str, Meta(description="The text to replace, exactly as it stands.")]
    new: Annotated[str, Meta(description="What to put in its place.")]


class Search(Tool, frozen=True):
    """Find lines in the repository's text files, as `path:line:text`. Files that git ignores are left out."""

    name = "search"
    pattern: Annotated[
        str, Meta(min_length=1, description="A Perl-style regular expression. Start with (?i) to ignore case.")
    ]
    path: Annotated[str, Meta(min_length=1, description="A file or folder to search in.")] = "."


class RequestAccess(Tool, frozen=True):
    """Ask the user to widen your sandbox, when the objective cannot be met without that. Ask for as little as will do.

    It may be refused. If it is granted, it is for you alone: not for your children, and not for the check. Your
    background processes end, and your files stay.
    """

    name = "request_access"
    reason: Annotated[
        str, Meta(pattern=r"\S", max_length=2000, description="One sentence for the user: why you need it.")
    ]
    network: Annotated[tuple[str, ...], Meta(max_length=5, description="Host names to reach over HTTP or HTTPS.")] = ()
    host_ports: Annotated[
        tuple[int, ...], Meta(max_length=5, description="Ports of servers on the user's machine.")
    ] = ()
    readable: Annotated[tuple[str, ...], Meta(max_length=5, description="Hidden paths to read.")] = ()
    writable: Annotated[
        tuple[str, ...], Meta(max_length=5, description="Folders outside the checkout to write in.")
    ] = ()


class Spawn(Tool, frozen=True):
    """Start a child agent on one task, and return at once with its id. Make several calls in one reply to fan out.

    The child starts from your files as they are now; your uncommitted changes are committed for that. It sees none of
    your conversation and cannot ask you anything. When it finishes, its work is checked and merged, and subagent_wait
    brings it into your files.
    """

    name = "subagent_spawn"
    objective: Annotated[
        str,
        Meta(
            pattern=r"\S",
            description="The whole brief: the goal, the files it owns, what it must leave alone, the names and "
            "interfaces that it shares with others, how to verify the work, and what to report.",
        ),
    ]
    id: Annotated[
        str, Meta(max_length=80, description='A short name that the user will see, such as "retry-tests".')
    ] = ""


class Status(Tool, frozen=True):
    """List your children with their states, without waiting. To wait, use subagent_wait instead of polling this."""

    name = "subagent_status"


class SendMessage(Tool, frozen=True):
    """Correct or add to a child's brief. It reads the message before its next step, and always before it finishes.

    A child that has finished cannot be reached: spawn a new one.
    """

    name = "subagent_send_message"
    id: ChildId
    text: Annotated[str, Meta(pattern=r"\S")]
    interrupt: Annotated[bool, Meta(description="Stop its current command or reply, so that it reads this now.")] = (
        False
    )


class Cancel(Tool, frozen=True):
    """Stop a child whose work is no longer wanted. What it wrote is saved for the user, but not merged.

    Also use this on a child that ended without landing, once you have covered its task another way. Otherwise the
    job is reported as incomplete.
    """

    name = "subagent_cancel"
    id: ChildId


class Wait(Tool, frozen=True):
    """Wait until children have ended, bring all merged work into your files, and get each child's state and report.

    Waiting costs nothing. It ends early if a message arrives for you. If merged work collides with edits that you made
    meanwhile, those files get conflict markers for you to resolve.
    """

    name = "subagent_wait"
    ids: Annotated[tuple[str, ...], Meta(description="The children to wait for. Leave it out to wait for all.")] = ()
    timeout: Annotated[float, Meta(ge=0, le=86_400, description="Seconds to wait at most.")] = 86_400


class ReadResult(Tool, frozen=True):
    """Get a child's whole report, the files that it changed, and the commit that holds its work.

    This also works for a child that failed or was cancelled, and `git show` or `git cherry-pick` work on the commit.
    """

    name = "subagent_read_result"
    id: ChildId


class AskScout(Tool, frozen=True):
    """Ask the scout about the repository, instead of exploring it yourself: where something is, or how it works.

    The scout serves every agent and remembers what it has found, so this is cheaper than reading many files. It sees
    the files as they were when you started, without your edits. Read a file yourself before you change it.
    """

    name = "ask_scout"
    question: Annotated[
        str, Meta(pattern=r"\S", max_length=4000, description="One question that can be understood by itself.")
    ]


READING_TOOLS: tuple[type[Tool], ...] = (Shell, ReadFile, Search)
WORKER_TOOLS: tuple[type[Tool], ...] = (Shell, ReadFile, WriteFile, EditFile, Search)
SUBAGENT_TOOLS: tuple[type[Tool], ...] = (Spawn, Status, SendMessage, Cancel, Wait, ReadResult)


def schema(tool: type[Tool]) -> ToolSchema:
    (parameters,) = msgspec.json.schema(tool)["$defs"].values()
    for key in ("title", "description"):
        del parameters[key]
    # Some servers turn schemas into grammars, and fail on bounds and patterns. `understand` enforces them anyway.
    shown = ("type", "items", "description", "default")
    parameters["properties"] = {
        name: {key: value for key, value in field.items() if key in shown and value not in ("", (), [])}
        for name, field in parameters["properties"].items()
    }
    description = re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.cleandoc(tool.__doc__ or ""))
    return ToolSchema(tool.name, description, parameters)
