"""Serving tools over the Model Context Protocol."""

import itertools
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
from ramet.supervisor.streams import StreamReader
from ramet.supervisor.text import encodable

_MAX_LINE_BYTES = 4 << 20
_HEARTBEAT_SECONDS = 15

# A function that calls a tool by name, and returns its output and whether it failed.
ToolCaller = Callable[[str, dict[str, Any]], Awaitable[tuple[str, bool]]]

logging.getLogger("mcp").addHandler(logging.NullHandler())


class StreamAsTextFile:
    """A stream in the shape of the text file that the MCP SDK reads and writes."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._reader = StreamReader(stream, _MAX_LINE_BYTES)

    def __aiter__(self) -> AsyncIterator[str]:
        return self

    async def __anext__(self) -> str:
        line = await self._reader.read_line()
        if not line.endswith(b"\n"):
            raise StopAsyncIteration
        return line.removesuffix(b"\n").decode(errors="replace")

    async def write(self, text: str) -> None:
        await self._stream.send_all(text.encode(errors="replace"))

    async def flush(self) -> None:
        pass


async def serve_tools(
    lines: StreamAsTextFile | None, schemas: Sequence[ToolSchema], use: ToolCaller, instructions: str | None = None
) -> None:
    """Serve the tools until the client hangs up. Without `lines`, serve them on this process's standard streams."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=schema.name, description=schema.description, input_schema=schema.parameters)
            for schema in schemas
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        async with background(_send_heartbeats, context):
            output, failed = await use(call.name, call.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=encodable(output))], is_error=failed)

    server = Server(SERVER, version="1", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server(cast(Any, lines), cast(Any, lines)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _send_heartbeats(context: ServerRequestContext[Any]) -> None:
    """Report progress at intervals, since some clients give up on a call that shows no sign of life."""
    for beat in itertools.count(1):
        await trio.sleep(_HEARTBEAT_SECONDS)
        await context.session.report_progress(beat)
