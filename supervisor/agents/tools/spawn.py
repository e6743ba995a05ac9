"""The `subagent_spawn` tool. It can be repeated after a crash, since the log notes which call added a task."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict, replace
from trio.to_thread import run_sync

from ramet.supervisor.agents.spawning import SPAWN_TOOL, Wanted
from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.definition import ApprovalRequest, Arguments, Repeat, Result, RunsIn, Tool, Writes
from ramet.supervisor.approvals.judge import Verdict, judge_line, judge_name
from ramet.supervisor.settings.values import MAX_COMMAND_LENGTH


class SpawnArguments(Arguments, frozen=True):
    """The arguments that the lead of `ramet mcp` has too."""

    name = SPAWN_TOOL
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
    agent: Annotated[str, Meta(description="Only an agent that your instructions list. Default: yours.")] = ""
    model: Annotated[str, Meta(description="Only a model that your instructions list. Default: yours.")] = ""
    effort: Annotated[str, Meta(description="How hard it thinks: low, medium or high. Default: as you do.")] = ""
    role: Annotated[str, Meta(description="Only a role that your instructions list.")] = ""
    read_only: Annotated[bool, Meta(description="It can change nothing, and its report is the result.")] = False
    paths: Annotated[
        tuple[str, ...],
        Meta(
            max_length=1000,
            description='The files, folders and globs that it may change, such as ["src/api/", "tests/test_api*.py"]. '
            "Work that changes any other is refused, so include its tests. Default: all that you may change.",
        ),
    ] = ()
    check: Annotated[
        str,
        Meta(
            max_length=MAX_COMMAND_LENGTH,
            description="A command that must pass on its work alone, in a fresh checkout, besides the project's "
            "check. If it fails, the work goes back to the child with the output.",
        ),
    ] = ""


class Spawn(SpawnArguments, frozen=True):
    """Start a child agent on one task, and return at once with its id. Make several calls in one reply to fan out.

    The child starts from your files as they are now; your uncommitted changes are committed for that. It sees none of
    your conversation unless you set inherit, but can ask you. When it finishes, its work is checked and merged, and
    subagent_wait brings it into your files. Only objective is required.
    """

    inherit: Annotated[
        bool,
        Meta(
            description="It starts with your conversation, including this reply's calls before the first spawn, so its "
            "objective can be short. Use it when the child would otherwise read again what you have read. "
            "Each of its steps then costs more."
        ),
    ] = False


async def _judge_check(context: ToolContext, spawn: Spawn) -> ApprovalRequest | None:
    """Judge the child's check as the same command would be judged in `shell`."""
    if not spawn.check.strip():
        return None
    await context.spawner.require_possible(Wanted(**asdict(spawn)))
    policy = replace(context.command_policy, worktree=str(context.run.worktree.sandbox.root))
    findings = await run_sync(judge_line, spawn.check, policy)
    of_tool = judge_name(spawn.name, policy, danger=None)
    if of_tool.by == "rule" and of_tool.verdict is not Verdict.ALLOW:
        findings.append(of_tool)
    return ApprovalRequest(spawn.check, findings)


async def _spawn(context: ToolContext, spawn: Spawn) -> Result:
    return Result(await context.spawner.spawn(Wanted(**asdict(spawn))))


SPAWN = Tool(
    arguments=Spawn,
    offered=lambda context: context.subagents.may_spawn,
    runs_in=RunsIn.SUPERVISOR,
    writes=Writes.NEVER,
    repeat=Repeat.SAFE,
    approval=_judge_check,
    handler=_spawn,
)
