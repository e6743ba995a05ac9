"""The tools of the user's MCP servers, as entries like those of the built-in tools."""

import json
from typing import Any

from msgspec import Struct

from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.definition import (
    ApprovalRequest,
    Repeat,
    Result,
    RunsIn,
    Tool,
    Writes,
    require_whole_characters,
    to_every_agent,
)
from ramet.supervisor.approvals.judge import judge_name
from ramet.supervisor.extensions.servers import ServerTool
from ramet.supervisor.log.transcript import ToolSchema


class _DeclaredArguments(Struct, frozen=True):
    """Arguments that the server checks itself."""

    declared: ToolSchema

    @property
    def name(self) -> str:
        return self.declared.name

    def schema(self) -> ToolSchema:
        return self.declared

    def parse(self, values: dict[str, Any]) -> dict[str, Any]:
        require_whole_characters(values)
        return values


def server_tool(served: ServerTool) -> Tool[dict[str, Any]]:
    """Return the entry for a server's tool. It runs outside the sandbox, and may have any effect there."""
    name = served.schema.name

    async def judge(context: ToolContext, arguments: dict[str, Any]) -> ApprovalRequest:
        finding = judge_name(name, context.command_policy, danger=served.danger)
        return ApprovalRequest(f"{name} {json.dumps(arguments)}", [finding])

    async def call(_: ToolContext, arguments: dict[str, Any]) -> Result:
        answer = await served.call(arguments)
        return Result(answer.output, answer.failed, is_unbounded=True, server_images=answer.images)

    return Tool(
        arguments=_DeclaredArguments(served.schema),
        offered=to_every_agent,
        runs_in=RunsIn.SUPERVISOR,
        writes=Writes.NEVER,
        repeat=Repeat.NEVER,
        approval=judge,
        handler=call,
    )
