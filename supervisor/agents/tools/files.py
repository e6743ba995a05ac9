"""The tools that read, write and search files. The worker does the work, inside the sandbox."""

import os
from typing import Annotated

import msgspec
from msgspec import Meta

from ramet.ipc import messages as m
from ramet.supervisor.agents.prompt import from_ramet
from ramet.supervisor.agents.tools.context import WORKER_GRACE_SECONDS, ToolContext
from ramet.supervisor.agents.tools.definition import (
    Arguments,
    Repeat,
    RepeatUnlessDone,
    Result,
    RunsIn,
    Tool,
    Writes,
    to_every_agent,
)
from ramet.supervisor.scheduling import scope

Path = Annotated[str, Meta(min_length=1, description="Relative to the repository root, or absolute.")]


async def _in_worker(context: ToolContext, arguments: Arguments) -> Result:
    output, failed = await context.in_worker(arguments.name, msgspec.structs.asdict(arguments))
    return Result(output, failed)


async def _write(context: ToolContext, arguments: "WriteFile | EditFile") -> Result:
    """Write in the worker, and warn the agent at once if the file is outside its task's `paths`."""
    output, failed = await context.in_worker(arguments.name, msgspec.structs.asdict(arguments))
    task = context.run.attempt.task
    root = context.run.worktree.sandbox.root
    path = os.path.relpath(os.path.join(root, arguments.path), root)
    if not failed and not path.startswith("../") and scope.outside(task, [path]):
        warning = (
            f"{path} is outside your paths, which are {scope.in_words(task)}. Unless git ignores it, undo this "
            "before you finish, or your work is refused."
        )
        output += f"\n{from_ramet(warning)}"
    return Result(output, failed)


class ReadFile(Arguments, frozen=True):
    """Read a text file. Each line comes after its number and a tab, which are not part of the file.

    A long file comes in parts, and the last line of a part gives the offset of the next.
    """

    name = "read_file"
    path: Path
    offset: Annotated[int, Meta(ge=1, description="The first line to show, counting from 1.")] = 1
    limit: Annotated[int, Meta(ge=1, description="The most lines to show.")] = 2000


READ_FILE = Tool(
    arguments=ReadFile,
    offered=to_every_agent,
    runs_in=RunsIn.WORKER,
    writes=Writes.NEVER,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_in_worker,
)


class WriteFile(Arguments, frozen=True):
    """Create a file, and its folders, or replace all of a file's content. To change part of a file, use edit_file.

    An existing file keeps its mode, encoding and line endings.
    """

    name = "write_file"
    path: Path
    content: str


WRITE_FILE = Tool(
    arguments=WriteFile,
    offered=to_every_agent,
    runs_in=RunsIn.WORKER,
    writes=Writes.ALWAYS,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_write,
)


class EditFile(Arguments, frozen=True):
    """Replace one piece of text in a file, and leave every other byte as it is.

    `old` must occur exactly once, so quote enough of the surrounding lines, with their indentation and without line
    numbers. Write plain newlines even if the file has CRLF. If the edit fails, the file is unchanged and you are shown
    the nearest match.
    """

    name = "edit_file"
    path: Path
    old: Annotated[str, Meta(description="The text to replace, exactly as it stands.")]
    new: Annotated[str, Meta(description="What to put in its place.")]


async def _preview_edit(context: ToolContext, edit: EditFile) -> m.EditPreview:
    request = m.PreviewEdit(edit.path, edit.old, edit.new)
    return await context.run.worktree.sandbox.worker.ask(request, m.EditPreview, within=WORKER_GRACE_SECONDS)


EDIT_FILE = Tool(
    arguments=EditFile,
    offered=to_every_agent,
    runs_in=RunsIn.WORKER,
    writes=Writes.ALWAYS,
    repeat=RepeatUnlessDone(_preview_edit, report=lambda edit: f"Edited {edit.path}."),
    approval=None,
    handler=_write,
)


class Search(Arguments, frozen=True):
    """Find lines in the repository's text files, as `path:line:text`. Files that git ignores are left out."""

    name = "search"
    pattern: Annotated[
        str, Meta(min_length=1, description="A Perl-style regular expression. Start with (?i) to ignore case.")
    ]
    path: Annotated[str, Meta(min_length=1, description="A file or folder to search in.")] = "."


SEARCH = Tool(
    arguments=Search,
    offered=to_every_agent,
    runs_in=RunsIn.WORKER,
    writes=Writes.NEVER,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_in_worker,
)
