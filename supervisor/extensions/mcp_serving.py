"""Serving tools over the Model Context Protocol."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, cast

import mcp.types as types
import trio
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ramet.supervisor.concurrency import background
from ramet.supervisor.extensions import SERVER
from ramet.supervisor.log.transcript import ToolSchema
from ramet.supervisor.text import encodable

_MAX_LINE = 4 << 20
_HEARTBEAT = 15  # seconds between signs of life, without which some clients give up on a call

Use = Callable[[str, dict[str, Any]], Awaitable[tuple[str, bool]]]  # gives the output, and whether it failed

logging.getLogger("mcp").addHandler(logging.NullHandler())


class Lines:
    """A stream as the text file that the SDK reads and writes."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._buffer = b""

    def __aiter__(self) -> AsyncIterator[str]:
        return self

    async def __anext__(self) -> str:
        while b"\n" not in self._buffer:
            if len(self._buffer) > _MAX_LINE or not (data := await self._stream.receive_some()):
                raise StopAsyncIteration
            self._buffer += data
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line.decode(errors="replace")

    async def write(self, text: str) -> None:
        await self._stream.send_all(text.encode(errors="replace"))

    async def flush(self) -> None:
        pass


async def serve_tools(
    lines: Lines | None, schemas: Sequence[ToolSchema], use: Use, instructions: str | None = None
) -> None:
    """Until the client hangs up. Without `lines`, on this process's standard streams."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=one.name, description=one.description, input_schema=one.parameters) for one in schemas
            ]
        )

    async def call_tool(context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        async with background(_show_life, context):
            output, failed = await use(call.name, call.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=encodable(output))], is_error=failed)

    server = Server(SERVER, version="1", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server(cast(Any, lines), cast(Any, lines)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _show_life(context: ServerRequestContext[Any]) -> None:
    beats = 0
    while True:
        await trio.sleep(_HEARTBEAT)
        await context.session.report_progress(beats := beats + 1)
