"""`ramet mcp`: a session whose lead is the user's own MCP client."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import trio
from trio.to_thread import run_sync

from ramet.supervisor.agents.tools import subagents as tools
from ramet.supervisor.agents.tools.definition import read_call
from ramet.supervisor.client import lead_tools
from ramet.supervisor.client.asynchronous import Client
from ramet.supervisor.client.delivery import bring_in, sync_and_apply
from ramet.supervisor.client.lookup import home_of, locate
from ramet.supervisor.client.results import TaskStatus
from ramet.supervisor.errors import Denied, RametError
from ramet.supervisor.extensions.mcp_serving import serve_tools
from ramet.supervisor.git import checkout
from ramet.supervisor.log.states import FINAL, NOT_LANDED, State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript import ToolCall
from ramet.supervisor.merge.apply import moved_head
from ramet.supervisor.merge.protected import armed_by_applying
from ramet.supervisor.taskfiles.ids import unused
from ramet.supervisor.text import clipped, listing, one_line
from ramet.supervisor.views import consent
from ramet.supervisor.views.summary import describe_applied

_REPORT_ROOM = 12_000


async def serve(inside: Path, flags: Mapping[str, object]) -> None:
    lead = OutsideLead(inside, flags)
    try:
        await serve_tools(None, [tool.schema() for tool in lead_tools.TOOLS], lead.use, lead_tools.INSTRUCTIONS)
    finally:
        await lead.leave()


class OutsideLead:
    def __init__(self, inside: Path, flags: Mapping[str, object]) -> None:
        self._inside = inside
        self._flags = flags
        self._open: tuple[Client, SessionFolder] | None = None
        self._spawning = trio.Lock()
        self._told = 0  # how many of the session's notices

    async def use(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        try:
            tool = read_call(ToolCall("", name, json.dumps(arguments)), lead_tools.TOOLS)
            if isinstance(tool, lead_tools.Spawn):
                async with self._spawning:
                    output = await self._spawn(tool)
            elif self._open:
                output = await self._use(*self._open, tool)
            else:
                return "You have no children.", not isinstance(tool, tools.Status | tools.Wait)
        except (Denied, RametError) as error:
            return str(error), True
        return "\n\n".join([output, *await run_sync(self._news)]), False

    async def leave(self) -> None:
        if self._open:
            await self._open[0].stop()

    async def _spawn(self, tool: lead_tools.Spawn) -> str:
        if not self._open:
            started = await Client.start(self._inside, **self._flags)
            self._open = started, await run_sync(locate, self._inside, started.id)
        client, folder = self._open
        unseen = await run_sync(_catch_up, folder)
        taken = {task.id for task in await client.tasks()}
        name = unused(one_line(tool.id), taken) if tool.id.strip() else None
        name = await client.spawn(tool.objective, id=name, agent=tool.agent or None, on_tip=True)
        return f'Started "{name}" in session {client.id}.{unseen}'

    async def _use(self, client: Client, folder: SessionFolder, tool: object) -> str:
        match tool:
            case tools.SendMessage():
                if (await client.wait(tool.id, timeout=0))[0].state in FINAL:
                    raise RametError(f'"{tool.id}" has finished, so the message was not delivered. Spawn a new child.')
                await client.send(tool.id, tool.text, interrupt=tool.interrupt)
                return f'Sent to "{tool.id}".'
            case tools.Cancel():
                (before,) = await client.wait(tool.id, timeout=0)
                await (client.discard if before.state in (*NOT_LANDED, State.REVIEW) else client.cancel)(tool.id)
                return _headline(*await client.wait(tool.id))
            case tools.Wait():
                return await run_sync(_reports, folder, await client.wait(*tool.ids, timeout=tool.timeout))
            case tools.ReadResult():
                found = await client.wait(tool.id, timeout=0)
                saved = f"\nIts work is at {found[0].ref}." if found[0].ref else ""
                return await run_sync(_reports, folder, found) + saved
            case lead_tools.Diff():
                return clipped(await client.diff(tool.id or None), 40_000) or "There are no changes."
            case lead_tools.Merge():
                return "\n".join(map(_headline, await client.merge(*tool.ids)))
            case lead_tools.Apply():
                return await run_sync(_apply, folder)
        return "\n".join(map(_headline, await client.tasks()))

    def _news(self) -> list[str]:
        notices = self._open[1].read().notices if self._open else []
        fresh, self._told = notices[self._told :], len(notices)
        return fresh


def _catch_up(folder: SessionFolder) -> str:
    """Bring in what the lead has committed meanwhile. Returns a sentence on what a child will not see."""
    repo, session = home_of(folder), folder.read()
    if repo.in_place:
        return ""
    if session.start.dirty:
        return " It starts from the files as they were at the first spawn, and sees no later edit or commit of yours."
    if (head := moved_head(repo, session)) and not session.settings.base:
        for task in bring_in(repo, folder, head)[1]:
            if task.state is not State.MERGED:
                return f" It does not see your latest commits, which could not be merged: {task.reason}"
    changes = checkout.uncommitted(repo, checkout.dependency_folders(repo, session.settings.dependencies))
    return f" It does not see the uncommitted changes to {listing(changes)}." if changes else ""


def _apply(folder: SessionFolder) -> str:
    repo = home_of(folder)
    if repo.in_place:
        return "The work is already in the folder."
    if armed := armed_by_applying(repo, folder.read()):
        raise RametError(f"{listing(armed)} would run as a hook. Ask the user to read it and run `ramet apply`.")
    return describe_applied(sync_and_apply(repo, folder, lambda _: None)[1])


def _headline(task: TaskStatus) -> str:
    return f'"{task.id}": {task.state}' + (f" ({one_line(task.reason, 300)})" if task.reason else "")


def _reports(folder: SessionFolder, tasks: Sequence[TaskStatus]) -> str:
    session, room = folder.read(), max(_REPORT_ROOM // max(len(tasks), 1), 100)
    parts = []
    for task in tasks:
        known = session.tasks[task.id]
        waits = (
            f"It waits for the user to run `ramet approve {one.number}`." for one in known.approvals if one.waiting
        )
        flags = [consent.flag_warning(paths)] if (paths := consent.flagged(known)) else []
        text = "\n".join(filter(None, [task.reason, task.result, *consent.denied(known), *waits, *flags]))
        parts.append(f'"{task.id}": {task.state}\n{clipped(text, room)}'.rstrip())
    return "\n\n".join(parts)
