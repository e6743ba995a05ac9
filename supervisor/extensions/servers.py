"""The MCP servers of the settings, whose tools every agent gets. They start when the first agent does.

One Trio task for each server holds its connection open. A tool call that finds the connection closed marks it as
broken, and that task then starts the server again, up to `restarts` times. Calls wait while it starts.

A server over HTTP may end its session at any time. The protocol does not promise that a call which is then refused was
not made, so no call is ever sent twice. A ping goes before each instead, and an expired session is reopened for it.
"""

import importlib
import json
import logging
import math
import os
import re
from collections.abc import Collection
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import trio
from msgspec import Struct, field

from ramet.supervisor.concurrency import first_error
from ramet.supervisor.errors import Cause, TaskFailure
from ramet.supervisor.extensions.tool_schemas import mend_listed, portable
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.keys import chosen_variables
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript import ToolSchema
from ramet.supervisor.settings.access import McpServer
from ramet.supervisor.settings.trust import changed_script
from ramet.supervisor.text import one_line, span, tail

if TYPE_CHECKING:
    import mcp
    from mcp.client import MCPMessage, SendNext

_START_SECONDS = 60
_PING_SECONDS = 5
_FIRST_WITHOUT_SESSIONS = "2026-07-28"  # a revision of the protocol
_MAX_PAGES = 100
_MAX_QUOTED_BYTES = 4000
_MAX_TOOL_NAME = 64  # characters, as the providers allow
_CONNECTION_CLOSED = -32000  # the SDK's error code
_MAY_HAVE_RUN = "The call may have taken effect. It was not sent again, so check that before you repeat it."


class _Connection(Struct):
    """The connection to one server, which outlasts a restart of that server."""

    over_http: bool
    client: "mcp.Client | None" = None
    has_expired: bool = False  # the server has ended the last session, and has not died
    last_status: int | None = None  # of the answer to the last message over HTTP
    settled: trio.Event = field(default_factory=trio.Event)  # the server has started, or has failed to
    broken: trio.Event = field(default_factory=trio.Event)

    def note_status(self, status: int) -> None:
        self.last_status = status

    def forget_client(self) -> None:
        """Make later calls wait until the server has been started again."""
        self.client = None
        self.settled = trio.Event()

    async def live_client(self) -> "mcp.Client | None":
        """Return the client, with a new session if its last has expired. Return None if the server stays off."""
        await self.settled.wait()
        client = self.client
        if client and self.over_http and client.protocol_version < _FIRST_WITHOUT_SESSIONS:
            try:
                with trio.move_on_after(_PING_SECONDS):
                    await client.session.send_ping()
            except Exception as error:
                self.note_failure(client, error)
            await self.settled.wait()
        return self.client

    def note_failure(self, client: "mcp.Client", error: Exception) -> bool:
        """Return whether the error has ended the client's connection, and if so have another opened."""
        import mcp

        # The protocol asks for the status 404. Many servers answer 400, and name the session only in words.
        is_refusal = isinstance(error, mcp.MCPError) and "session" in str(error).lower()
        expired = self.over_http and (isinstance(error, mcp.SessionNotFoundError) or is_refusal)
        # An error with no code is not the server's answer, so it also means that the connection is lost.
        is_lost = expired or getattr(error, "code", _CONNECTION_CLOSED) == _CONNECTION_CLOSED
        if is_lost and self.client is client:
            self.has_expired = expired
            self.broken.set()
            self.forget_client()
        return is_lost


class ServerImage(NamedTuple):
    """An image as a server sent it, unchecked."""

    media_type: str
    base64: str


class ServerAnswer(NamedTuple):
    """What a call of a server's tool has brought."""

    output: str
    failed: bool
    images: tuple[ServerImage, ...] = ()


class ServerTool(Struct, frozen=True):
    """A tool of an MCP server, under the name by which agents know it."""

    schema: ToolSchema
    danger: str | None  # why a call needs approval, if it does
    name_on_server: str
    argument_names: dict[str, str]  # on the server, of those that agents know by another
    connection: _Connection
    timeout: float

    async def call(self, arguments: dict[str, object]) -> ServerAnswer:
        """Call the tool. A failure of its server is an answer too."""
        with trio.move_on_after(self.timeout):
            client = await self.connection.live_client()
            if not client:
                return ServerAnswer(
                    "Not run: its MCP server is off. Go on without it, and say so in your report.", failed=True
                )
            named = {self.argument_names.get(name, name): value for name, value in arguments.items()}
            try:
                result = await client.call_tool(self.name_on_server, named)
            except Exception as error:
                is_lost = self.connection.note_failure(client, error)
                advice = _MAY_HAVE_RUN if is_lost else "Mend the call if that names a fault in it, or go on without it."
                return ServerAnswer(f"Its MCP server failed: {_describe(error)}\n{advice}", failed=True)
            return _answer(result)
        return ServerAnswer(f"Its MCP server did not answer in {span(self.timeout)}. {_MAY_HAVE_RUN}", failed=True)


class Servers:
    """The MCP servers of one session, and their tools."""

    def __init__(self, journal: Journal, folder: SessionFolder, root: Path) -> None:
        self._journal = journal
        self._folder = folder
        self._root = root
        self._configured = journal.state.settings.mcp_servers
        self._wanted = trio.Event()
        self._ready = {name: trio.Event() for name in self._configured}
        self._tools: dict[str, list[ServerTool]] = {}
        self._faults: list[str] = []

    async def tools(self, *, all_or_fail: bool = True) -> dict[str, ServerTool]:
        """Wait for the servers to start, and return their tools by name.

        If one did not start, raise `TaskFailure`. Without `all_or_fail`, tell the user and return the others' tools.
        """
        self._wanted.set()
        for ready in self._ready.values():
            await ready.wait()
        if self._faults and all_or_fail:
            raise TaskFailure("\n".join(sorted(self._faults)), cause=Cause.SETUP)
        for fault in self._faults:
            notice = f"Agents that are under way go on without some tools, since {fault}"
            if notice not in self._journal.state.notices:
                self._journal.append(e.Noticed(notice))
        return {tool.schema.name: tool for name in self._configured for tool in self._tools.get(name, ())}

    async def serve(self) -> None:
        """Start the servers once their tools are first asked for, and keep them running until cancelled."""
        await self._wanted.wait()
        if self._configured:
            # The import takes a second, so it must not run on Trio's thread.
            await trio.to_thread.run_sync(importlib.import_module, "ramet.supervisor.extensions.transports")
            logging.getLogger("mcp").addHandler(logging.NullHandler())
            async with trio.open_nursery() as nursery:
                for name, server in self._configured.items():
                    nursery.start_soon(self._keep_running, name, server)

    async def _keep_running(self, name: str, server: McpServer) -> None:
        connection = _Connection(over_http=not server.command)
        restarts_left = self._journal.state.settings.restarts
        while restarts_left >= 0:
            await self._journal.record(e.ServerStarted(name))
            fault = await self._run_once(name, server, connection)
            if fault is not None:
                printed = _last_lines(self._folder.path / f"mcp-{name}.log")
                self._faults.append(f'the MCP server "{name}" could not be started: {fault}\n{printed}'.rstrip())
                break
            if connection.has_expired:
                continue
            outcome = "is being started again" if restarts_left else "stays off"
            self._journal.append(e.Noticed(f'The MCP server "{name}" has died, and {outcome}.'))
            restarts_left -= 1
        connection.settled.set()
        self._ready[name].set()

    async def _run_once(self, name: str, server: McpServer, connection: _Connection) -> str | None:
        """Run the server until a call finds it dead. If it does not start, return why."""
        if changed := changed_script(self._root, self._journal.state.start.scripts):
            return changed
        connection.broken = trio.Event()
        connection.has_expired = False
        connection.last_status = None
        try:
            with trio.move_on_after(_START_SECONDS) as starting:
                async with AsyncExitStack() as stack:
                    client = await self._connect(name, server, connection, stack)
                    self._tools[name] = await _list_tools(name, server, client, connection)
                    starting.deadline = math.inf
                    connection.client = client
                    connection.settled.set()
                    self._ready[name].set()
                    await connection.broken.wait()
        except Exception as error:
            if connection.client:
                connection.forget_client()
            elif not connection.broken.is_set():
                return _describe_failed_start(error, server, connection.last_status)
        if starting.cancelled_caught:
            return f"it did not answer in {_START_SECONDS} s"
        return None

    async def _connect(
        self, name: str, server: McpServer, connection: _Connection, stack: AsyncExitStack
    ) -> "mcp.Client":
        import mcp

        from ramet.supervisor.extensions.transports import over_http, over_pipes

        if server.command:
            log = stack.enter_context(self._folder.private_file(f"mcp-{name}.log"))
            transport = over_pipes([server.command, *server.args], chosen_variables(server.env), self._root, log)
        else:
            transport = over_http(server.url or "", _login_headers(server), connection.note_status)
        return await stack.enter_async_context(mcp.Client(transport, middleware=[_mend_listing]))


async def _mend_listing(message: "MCPMessage[Any]", call_next: "SendNext") -> dict[str, Any]:
    """Keep one tool with a faulty schema from taking all of its server's tools with it."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        for tool in result["tools"]:
            mend_listed(tool)
    return result


def _last_lines(log: Path) -> str:
    if not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _MAX_QUOTED_BYTES, 0))
        return tail(file.read(_MAX_QUOTED_BYTES).decode(errors="replace"), 5)


def _login_headers(server: McpServer) -> dict[str, str]:
    if not server.token_variable:
        return {}
    token = os.environ.get(server.token_variable)
    if not token:
        raise ValueError(f"{server.token_variable} is not set")
    return {"Authorization": f"Bearer {token}"}


async def _list_tools(name: str, server: McpServer, client: "mcp.Client", connection: _Connection) -> list[ServerTool]:
    tools: dict[str, ServerTool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tool_name = _name_for_agents(name, tool.name, taken=tools)
            shown = portable(tool.input_schema)
            tools[tool_name] = ServerTool(
                schema=ToolSchema(tool_name, (tool.description or tool.name) + shown.remark, shown.parameters),
                danger=_danger(tool.annotations),
                name_on_server=tool.name,
                argument_names=shown.server_names,
                connection=connection,
                timeout=server.timeout,
            )
        cursor = page.next_cursor
        if not cursor:
            break
    return list(tools.values())


def _danger(hints: "mcp.types.ToolAnnotations | None") -> str | None:
    """Return why a tool counts as destructive. By the specification it does, unless its server says otherwise."""
    if hints and (hints.read_only_hint or hints.destructive_hint is False):
        return None
    if hints and hints.destructive_hint:
        return "its server calls it destructive"
    return "its server does not say that it is harmless"


def _name_for_agents(server: str, tool: str, taken: Collection[str]) -> str:
    """Return a name for the tool that the providers accept and that no other tool of its server has."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", tool)
    name = f"mcp__{server}__{safe}"[:_MAX_TOOL_NAME]
    if name in taken:
        return f"{name[: _MAX_TOOL_NAME - 6]}_{len(taken)}"
    return name


def _answer(result: "mcp.types.CallToolResult") -> ServerAnswer:
    images = []
    texts = []
    for block in result.content:
        if image := _block_image(block):
            images.append(image)
        else:
            texts.append(_block_text(block))
    text = "\n".join(texts)
    if not text and result.structured_content:
        text = json.dumps(result.structured_content)
    if not text and not images:
        text = "[no output]"
    return ServerAnswer(text, result.is_error, tuple(images))


def _block_image(block: "mcp.types.ContentBlock") -> ServerImage | None:
    if block.type == "image":
        return ServerImage(block.mime_type, block.data)
    if block.type == "resource" and (block.resource.mime_type or "").startswith("image/"):
        data = getattr(block.resource, "blob", None)
        return ServerImage(block.resource.mime_type or "", data) if data else None
    return None


def _block_text(block: "mcp.types.ContentBlock") -> str:
    """Return the text of one part of a result. A part with no text, such as a sound, is only named."""
    if block.type == "text" and block.text:
        return block.text
    placeholder = f"[{block.type}]"
    if block.type == "resource":
        return getattr(block.resource, "text", placeholder)
    return placeholder


def _describe(error: Exception) -> str:
    cause = first_error(error)
    return one_line(str(cause) or type(cause).__name__, 400)


def _describe_failed_start(error: Exception, server: McpServer, status: int | None) -> str:
    if server.command and isinstance(first_error(error), FileNotFoundError):
        return f'there is no program "{server.command}". Install it, or correct `command`. Arguments go in `args`.'
    if status is None or status < 300:
        return _describe(error)
    if status not in (401, 403):
        return f"HTTP {status}: {_describe(error).rstrip('.')}. Check its `url`, and that it speaks Streamable HTTP."
    if server.token_variable:
        return f"it refused the token with HTTP {status}. Check {server.token_variable}."
    return f"it asks for a login with HTTP {status}. Put a token in a variable, and name that as its `token_variable`."
