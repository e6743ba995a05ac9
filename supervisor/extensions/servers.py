"""The MCP servers of the settings, whose tools every agent gets. They start when the first agent does."""

import importlib
import json
import logging
import os
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio

from ramet.supervisor.concurrency import first_error
from ramet.supervisor.errors import TaskFailure
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.keys import chosen_variables
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript import ToolSchema
from ramet.supervisor.settings.access import McpServer
from ramet.supervisor.settings.trust import changed_script
from ramet.supervisor.text import clipped, one_line, span, tail

if TYPE_CHECKING:
    import mcp

_START_SECONDS = 60
_MAX_PAGES = 100
_CONNECTION_CLOSED = -32000


@dataclass
class _Link:
    """To one server, which may be started again."""

    client: "mcp.Client | None" = None
    settled: trio.Event = field(default_factory=trio.Event)  # it has started, or has failed to
    broken: trio.Event = field(default_factory=trio.Event)


@dataclass(frozen=True)
class ServerTool:
    schema: ToolSchema
    destructive: bool  # by its server's own word
    original: str
    link: _Link
    timeout: float

    async def call(self, arguments: dict[str, object]) -> tuple[str, bool]:
        """Its output, and whether it failed."""
        with trio.move_on_after(self.timeout):
            await self.link.settled.wait()
            if not (client := self.link.client):
                return "Its MCP server is not running.", True
            try:
                result = await client.call_tool(self.original, arguments)
            except Exception as error:
                if getattr(error, "code", _CONNECTION_CLOSED) == _CONNECTION_CLOSED and self.link.client is client:
                    self.link.broken.set()
                    self.link.client, self.link.settled = None, trio.Event()
                return f"Its MCP server failed: {_words(error)}", True
            parts = [
                getattr(block, "text", None) or getattr(getattr(block, "resource", None), "text", f"[{block.type}]")
                for block in result.content
            ]
            structured = json.dumps(result.structured_content) if result.structured_content else "[no output]"
            return clipped("\n".join(parts) or structured), result.is_error
        return f"Its MCP server did not answer in {span(self.timeout)}. The call may still take effect.", True


class Servers:
    def __init__(self, journal: Journal, folder: SessionFolder, root: Path) -> None:
        self._journal = journal
        self._folder = folder
        self._root = root
        self._configured = journal.state.settings.mcp_servers
        self._wanted = trio.Event()
        self._ready = {name: trio.Event() for name in self._configured}
        self._tools: dict[str, list[ServerTool]] = {}
        self._faults: list[str] = []

    async def tools(self) -> dict[str, ServerTool]:
        self._wanted.set()
        for ready in self._ready.values():
            await ready.wait()
        if self._faults:
            raise TaskFailure(self._faults[0])
        return {tool.schema.name: tool for name in self._configured for tool in self._tools[name]}

    async def serve(self) -> None:
        await self._wanted.wait()
        if self._configured:
            await trio.to_thread.run_sync(importlib.import_module, "mcp")  # which takes a second
            logging.getLogger("mcp").addHandler(logging.NullHandler())
            async with trio.open_nursery() as nursery:
                for name, server in self._configured.items():
                    nursery.start_soon(self._keep, name, server)

    async def _keep(self, name: str, server: McpServer) -> None:
        link = _Link()
        for again in reversed(range(self._journal.state.settings.restarts + 1)):
            await self._journal.record(e.ServerStarted(name))
            fault = await self._run_once(name, server, link)
            if fault is None:
                fate = "is being started again" if again else "stays off"
                self._journal.append(e.Noticed(f'The MCP server "{name}" has died, and {fate}.'))
                continue
            log = self._folder.path / f"mcp-{name}.log"
            printed = tail(log.read_text(errors="replace"), 5) if log.exists() else ""
            self._faults.append(f'the MCP server "{name}" could not be started: {fault}\n{printed}'.rstrip())
            break
        link.settled.set()
        self._ready[name].set()

    async def _run_once(self, name: str, server: McpServer, link: _Link) -> str | None:
        """Until a call finds it dead. Returns why it did not start, if it did not."""
        if changed := changed_script(self._root, self._journal.state.start.scripts):
            return changed
        link.broken = trio.Event()
        try:
            with trio.move_on_after(_START_SECONDS) as starting:
                async with AsyncExitStack() as stack:
                    client = await self._connect(name, server, stack)
                    self._tools[name] = await _list_tools(name, server, client, link)
                    link.client, starting.deadline = client, float("inf")
                    link.settled.set()
                    self._ready[name].set()
                    await link.broken.wait()
        except Exception as error:
            if link.client:
                link.client, link.settled = None, trio.Event()
            elif not link.broken.is_set():
                return _words(error)
        return f"it did not answer in {_START_SECONDS} s" if starting.cancelled_caught else None

    async def _connect(self, name: str, server: McpServer, stack: AsyncExitStack) -> "mcp.Client":
        import httpx2
        import mcp
        from mcp.client.streamable_http import streamable_http_client

        transport: Any
        if server.command:
            env = chosen_variables(server.env)
            how = mcp.StdioServerParameters(command=server.command, args=list(server.args), env=env, cwd=self._root)
            transport = mcp.stdio_client(how, stack.enter_context(self._folder.private_file(f"mcp-{name}.log")))
        else:
            token = os.environ.get(server.token_variable or "")
            if server.token_variable and not token:
                raise ValueError(f"{server.token_variable} is not set")
            http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=None)
            transport = streamable_http_client(server.url or "", http_client=await stack.enter_async_context(http))
        return await stack.enter_async_context(mcp.Client(transport))


async def _list_tools(name: str, server: McpServer, client: "mcp.Client", link: _Link) -> list[ServerTool]:
    found: dict[str, ServerTool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            # Providers allow 64 of these characters.
            shown = f"mcp__{name}__{re.sub(r'[^A-Za-z0-9_-]', '_', tool.name)}"[:64]
            shown = f"{shown[:58]}_{len(found)}" if shown in found else shown
            schema = ToolSchema(shown, tool.description or tool.name, {"properties": {}, **tool.input_schema})
            destructive = bool(
                tool.annotations and tool.annotations.destructive_hint and not tool.annotations.read_only_hint
            )
            found[shown] = ServerTool(schema, destructive, tool.name, link, server.timeout)
        if not (cursor := page.next_cursor):
            break
    return list(found.values())


def _words(error: Exception) -> str:
    cause = first_error(error)
    return one_line(str(cause) or type(cause).__name__, 400)
