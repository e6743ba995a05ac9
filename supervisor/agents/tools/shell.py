"""The `shell` tool."""

from dataclasses import replace
from typing import Annotated

import msgspec
from msgspec import Meta
from trio.to_thread import run_sync

from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.definition import (
    ApprovalRequest,
    Arguments,
    Repeat,
    Result,
    RunsIn,
    Tool,
    Writes,
    to_every_agent,
)
from ramet.supervisor.approvals.judge import judge_line


class Shell(Arguments, frozen=True):
    """Run a bash command at the repository root, and get its output and exit code.

    Each call is a fresh shell: `cd` and variables do not carry over. There is no terminal and no standard input.
    Of long output only the start and the end are shown, so filter it or send it to a file in $TMPDIR.
    A process started with `&` keeps running until you finish.
    """

    name = "shell"
    command: Annotated[str, Meta(min_length=1, max_length=100_000)]
    timeout: Annotated[float, Meta(gt=0, le=86_400), Meta(description="Seconds until the command is killed.")] = 300


async def _judge(context: ToolContext, shell: Shell) -> ApprovalRequest:
    policy = replace(context.command_policy, worktree=str(context.run.worktree.sandbox.root))
    return ApprovalRequest(shell.command, await run_sync(judge_line, shell.command, policy))


async def _run(context: ToolContext, shell: Shell) -> Result:
    output, failed = await context.in_worker(shell.name, msgspec.structs.asdict(shell), timeout=shell.timeout)
    return Result(output, failed)


SHELL = Tool(
    arguments=Shell,
    offered=to_every_agent,
    runs_in=RunsIn.COMMAND_SLOT,
    writes=Writes.MAYBE,
    repeat=Repeat.NEVER,
    approval=_judge,
    handler=_run,
)
