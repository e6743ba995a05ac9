"""Connections to MCP servers, with a bound on what a server may send. The SDK's own read messages of any size."""

import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, cast

import anyio
import httpx2
import trio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from ramet.supervisor.streams import StreamReader

_MAX_MESSAGE_BYTES = 32 << 20
_MAX_LOGGED_BYTES = 16 << 20
_EXIT_SECONDS = 2
_TOO_LARGE = f"it sent a message over the limit of {_MAX_MESSAGE_BYTES >> 20} MiB"
_CLOSED = (trio.BrokenResourceError, trio.ClosedResourceError, anyio.BrokenResourceError, anyio.ClosedResourceError)


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str], note_status: Callable[[int], None]) -> AsyncIterator[Any]:
    """Connect to the server at `url`. `note_status` gets each message's HTTP status, which the SDK's errors lack."""

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            note_status(response.status_code)
        _bound_body(response)

    # Nothing is compressed, so that the bound holds for what is kept in memory.
    plain = {**headers, "Accept-Encoding": "identity"}
    async with (
        httpx2.AsyncClient(headers=plain, timeout=None, event_hooks={"response": [on_response]}) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


def _bound_body(response: httpx2.Response) -> None:
    # A stream of events may last as long as the session, and the SDK bounds each event.
    is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
    if not (is_events and response.is_success):
        response.stream = _BoundedBody(cast(httpx2.AsyncByteStream, response.stream))


class _BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            size += len(chunk)
            if size > _MAX_MESSAGE_BYTES:
                raise httpx2.StreamError(_TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


@asynccontextmanager
async def over_pipes(argv: Sequence[str], env: Mapping[str, str], cwd: Path, log: TextIO) -> AsyncIterator[Any]:
    """Start a server, and connect to its standard streams. What it prints as errors goes to `log`."""
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    process = await trio.lowlevel.open_process(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**get_default_environment(), **env},
        cwd=cwd,
        start_new_session=True,
    )
    assert process.stdin and process.stdout and process.stderr
    with received, incoming, outgoing, to_send:
        async with process.stdin, process.stdout, process.stderr, trio.open_nursery() as nursery:
            logging = trio.CancelScope(shield=True)
            nursery.start_soon(_receive, process.stdout, received)
            nursery.start_soon(_send, to_send, process.stdin, received)
            nursery.start_soon(_keep_log, process.stderr, log, logging)
            try:
                yield incoming, outgoing
            finally:
                nursery.cancel_scope.cancel()
                with trio.CancelScope(shield=True):
                    await _stop(process)
                # Its last words may say why it failed, but a daemon that it left can keep the pipe open.
                logging.deadline = trio.current_time() + 0.2


async def _receive(stdout: trio.abc.ReceiveStream, received: MemoryObjectSendStream[Any]) -> None:
    """Pass each line on as a message. A line that is too long ends the connection."""
    reader = StreamReader(stdout, _MAX_MESSAGE_BYTES)
    with received, suppress(*_CLOSED):
        while (line := await reader.read_line()).endswith(b"\n"):
            try:
                message = types.jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
            except ValueError as error:
                await received.send(error)
            else:
                await received.send(SessionMessage(message))


async def _send(
    to_send: MemoryObjectReceiveStream[SessionMessage],
    stdin: trio.abc.SendStream,
    received: MemoryObjectSendStream[Any],
) -> None:
    # Closing `received` tells a waiting call that no answer will come.
    with received, suppress(*_CLOSED):
        async for sent in to_send:
            await stdin.send_all(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _keep_log(stderr: trio.abc.ReceiveStream, log: TextIO, scope: trio.CancelScope) -> None:
    """Copy the start of the stream to the log, and read the rest so that the server never waits."""
    room = _MAX_LOGGED_BYTES
    with scope:
        async for data in stderr:
            if room > 0:
                with suppress(OSError):
                    os.write(log.fileno(), data[:room])
                room -= len(data)


async def _stop(process: trio.Process) -> None:
    """End a server in the steps that the specification gives: close its input, ask it to end, and kill it."""
    assert process.stdin
    await process.stdin.aclose()
    with trio.move_on_after(_EXIT_SECONDS):
        await process.wait()
        return
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with trio.move_on_after(_EXIT_SECONDS):
            await process.wait()
