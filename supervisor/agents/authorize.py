"""The seam that stands before every tool."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
from trio.to_thread import run_sync

from ramet.supervisor.agents import tools
from ramet.supervisor.agents.tools import Tool
from ramet.supervisor.approvals.judge import Finding, Verdict, judge_line, judge_name
from ramet.supervisor.errors import BadInput, Denied
from ramet.supervisor.extensions.servers import ServerTool
from ramet.supervisor.log import events as e
from ramet.supervisor.log.transcript import ToolCall
from ramet.supervisor.models.wire import json_object
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.values import convert
from ramet.supervisor.text import encodable, one_line

_MAX_ARGUMENTS = 1 << 20


@dataclass(frozen=True)
class ServerCall:
    tool: ServerTool
    arguments: dict[str, object]


async def authorize(run: Run, name: str, call: Tool | ServerCall) -> str | None:
    """Raises Denied unless hooks, rules and, if need be, the user allow it. Returns who decided, if approvals apply."""
    services, attempt = run.services, run.attempt
    about = {"attempt": attempt.number, "tool": name, "arguments": arguments_of(call)}
    if veto := await services.hooks.ask("before_tool", run.call, attempt.task, **about):
        raise Denied(f"Not run: {veto}")
    access, policy = None, replace(services.approval_queue.policy, worktree=str(run.workspace.root))
    if isinstance(call, tools.Shell):
        line, findings = call.command, await run_sync(judge_line, call.command, policy)
    elif isinstance(call, ServerCall):
        danger = "its server calls it destructive" if call.tool.destructive else None
        line, findings = f"{name} {json.dumps(call.arguments)}", [judge_name(name, policy, danger=danger)]
    elif isinstance(call, tools.RequestAccess):
        line, access = f"{name}: {call.reason}", _wanted(run, call)
        pieces = (
            f"{key} = [{json.dumps(value)}]" for key, values in msgspec.to_builtins(access).items() for value in values
        )
        findings = [Finding(piece, Verdict.ASK, "policy", "it widens the sandbox") for piece in pieces]
    else:
        return None
    return await services.approval_queue.clear(attempt, run.call, line, findings, run.wait_for_answer, access)


def arguments_of(call: Tool | ServerCall) -> dict[str, object]:
    return call.arguments if isinstance(call, ServerCall) else msgspec.structs.asdict(call)


def _wanted(run: Run, call: tools.RequestAccess) -> e.Access:
    """With links resolved, so that the user is asked about the place itself."""
    access_policy = run.services.workspaces.access_policy
    try:
        asked = e.Access(
            **convert({key: list(getattr(call, key)) for key in e.Access.__struct_fields__}, Settings, call.name)
        )
        access_policy.refuse_unsafe(asked)
    except BadInput as error:
        raise Denied(str(error)) from None
    if asked == e.Access():
        raise Denied("Name at least one host, port or path.")
    readable, writable = (tuple(map(str, access_policy.places(names))) for names in (asked.readable, asked.writable))
    if absent := next((path for path in (*readable, *writable) if not os.path.exists(path)), None):
        raise Denied(f"{absent} does not exist. Ask for a folder that does.")
    return e.Access(asked.network, asked.host_ports, readable, writable)


def understand(
    call: ToolCall, offered: Sequence[type[Tool]], served: Mapping[str, ServerTool] = {}
) -> Tool | ServerCall:
    """The call as a typed record, if this agent has such a tool."""
    tool = next((tool for tool in offered if tool.name == call.name), None)
    if tool is None and call.name not in served:
        raise Denied(
            f'You have no tool "{one_line(call.name)}". Yours are: {", ".join(tool.name for tool in offered)}.'
        )
    if len(call.arguments) > _MAX_ARGUMENTS:
        raise Denied(f"The arguments are over the limit of {_MAX_ARGUMENTS} characters. Do it in parts.")
    arguments = json_object(call.arguments)
    if arguments is None:
        raise Denied("The arguments are not a complete JSON object. If your reply was cut off, do it in smaller parts.")
    if tool in (None, tools.RequestAccess) and (text := json.dumps(arguments, ensure_ascii=False)) != encodable(text):
        raise Denied("The arguments hold half of a surrogate pair, which is no character.")
    if tool is None:
        return ServerCall(served[call.name], arguments)
    try:
        return msgspec.convert(
            {key: value for key, value in arguments.items() if value is not None}, tool, strict=False
        )
    except (msgspec.ValidationError, UnicodeError) as error:
        takes = ", ".join(tool.__struct_fields__) or "no arguments"
        raise Denied(f"Bad arguments: {error}. {tool.name} takes {takes}.") from None
