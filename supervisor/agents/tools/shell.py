"""The `shell` tool, and the `job` tool for the commands that it runs in the background."""

from typing import Annotated, Any, Self

from msgspec import Meta
from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.supervisor.agents import jobs
from ramet.supervisor.agents.prompt import from_ramet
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
from ramet.supervisor.agents.tools.habits import advice_on
from ramet.supervisor.approvals.judge import judge_line
from ramet.supervisor.text import one_line

_USUAL_SECONDS = 300
_MAX_SECONDS = 86_400


class Shell(Arguments, frozen=True):
    """Run a bash command at the repository root, and get its output and exit code.

    Each call is a fresh shell: `cd` and variables do not carry over. There is no terminal and no standard input.
    Of long output you get the start, the end, and the path of a file that has all of it.

    For a server, or a long run during which you have other work, set `background` and add no `&`. The command becomes
    a job, and the call returns its id and first output as soon as it listens on a port or ends, or after 3 seconds.
    Your other commands reach it on localhost. Jobs are killed when you finish, so wait for any whose result matters.
    """

    name = "shell"
    command: Annotated[str, Meta(min_length=1, max_length=100_000)]
    timeout: Annotated[
        float,
        Meta(gt=0, le=_MAX_SECONDS),
        Meta(description="Seconds until the command is killed. The default does not apply in the background."),
    ] = _USUAL_SECONDS
    background: bool = False

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        shell = super().parse(values)
        if shell.background and values.get("timeout") is None:
            return super().parse({**values, "timeout": _MAX_SECONDS})
        return shell


async def _judge(context: ToolContext, shell: Shell) -> ApprovalRequest:
    policy = replace(context.command_policy, worktree=str(context.run.worktree.sandbox.root))
    return ApprovalRequest(shell.command, await run_sync(judge_line, shell.command, policy))


async def _run(context: ToolContext, shell: Shell) -> Result:
    arguments: dict[str, object] = {"command": shell.command, "timeout": shell.timeout}
    if shell.background:
        number = await jobs.begin(context.run, shell.command)
        output, failed = await context.in_worker("start_job", {"id": number, **arguments}, job=number)
    else:
        output, failed = await context.in_worker(shell.name, arguments, timeout=shell.timeout)
    if advice := advice_on(output):
        output += f"\n{from_ramet(advice)}"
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


class Job(Arguments, frozen=True):
    """Get what a background command has printed since you last looked, and its exit code if it has ended.

    Wait rather than call this again and again. If a job ends while you do other things, you are told.
    """

    name = "job"
    id: Annotated[int, Meta(description="From shell with `background`.")]
    wait: Annotated[
        float, Meta(ge=0, le=_MAX_SECONDS), Meta(description="First wait up to this many seconds for it to end.")
    ] = 0
    stop: Annotated[bool, Meta(description="End it, with all that it started.")] = False

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        wait = values.get("wait")
        if isinstance(wait, bool):
            values = {**values, "wait": _USUAL_SECONDS if wait else 0}
        return super().parse(values)


async def _follow(context: ToolContext, job: Job) -> Result:
    jobs.require_present(context.run, job.id)
    context.run.activity.step = one_line(f"job {job.id}: {jobs.running(context.run).get(job.id, 'its output')}")
    arguments: dict[str, object] = {"id": job.id, "wait": job.wait, "stop": job.stop}
    output, failed = await context.in_worker(job.name, arguments, timeout=job.wait, job=job.id)
    return Result(output, failed)


# A job takes one of the `max_commands` places only while it starts. A server that kept its place would keep the
# commands that talk to it waiting for ever.
JOB = Tool(
    arguments=Job,
    offered=to_every_agent,
    runs_in=RunsIn.WORKER,
    writes=Writes.MAYBE,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_follow,
)
