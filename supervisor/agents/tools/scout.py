"""The `ask_scout` tool."""

from typing import Annotated

from msgspec import Meta

from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.definition import Arguments, Repeat, Result, RunsIn, Tool, Writes


class AskScout(Arguments, frozen=True):
    """Ask the scout about the repository, instead of exploring it yourself: where something is, or how it works.

    The scout serves every agent and remembers what it has found, so this is cheaper than reading many files. It sees
    the files as they were when you started, without your edits. Read a file yourself before you change it.
    """

    name = "ask_scout"
    question: Annotated[
        str, Meta(pattern=r"\S", max_length=4000, description="One question that can be understood by itself.")
    ]


def _while_observers_are_on(context: ToolContext) -> bool:
    return context.scout is not None and context.scout.available


async def _ask(context: ToolContext, ask: AskScout) -> Result:
    assert context.scout
    return Result(await context.scout.ask(context.run, ask.question, context.subagents.patience.seconds))


ASK_SCOUT = Tool(
    arguments=AskScout,
    offered=_while_observers_are_on,
    runs_in=RunsIn.SUPERVISOR,
    writes=Writes.NEVER,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_ask,
)
