"""Requests that only the terminal interface makes: halting an agent, compacting it, and changing settings."""

from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.supervisor.agents import requirements
from ramet.supervisor.control import protocol as p
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import State
from ramet.supervisor.models.pacing import next_limit
from ramet.supervisor.scheduling.scheduler import Scheduler
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.settings.load import from_flags

CHANGEABLE = (
    "model",
    "limit",
    "max_cost",
    "max_tokens",
    "max_calls",
    "max_time",
    "max_task_cost",
    "max_task_tokens",
    "max_steps",
)
_HALTED = "The user interrupted you here. Heed any message that follows, and otherwise go on."


async def steer(journal: Journal, scheduler: Scheduler, request: p.Halt | p.Compact | p.Change) -> None:
    if isinstance(request, p.Change):
        await _change(journal, request.flags)
        return
    task = journal.state.task(request.task)
    if task.spec.command:
        raise BadInput(f'"{task.id}" runs a command, which can only be cancelled.')
    if isinstance(request, p.Compact):
        if (choice := choose(journal.state.settings, task.spec)).is_external:
            raise BadInput(f"{choice.agent} compacts its own conversation.")
        await journal.record(e.CompactionRequested(task.id))
    elif task.state not in (State.RUNNING, State.WAITING):
        raise RametError(f'"{task.id}" is not at work ({task.state}), so there is nothing to interrupt.')
    elif not task.halted:
        await scheduler.send(e.MessageSent(task.id, "user", _HALTED, interrupt=True, halt=True))


async def _change(journal: Journal, flags: dict[str, str]) -> None:
    state, given = journal.state, from_flags(flags)
    if fixed := next((name for name in given if name not in CHANGEABLE), None):
        raise BadInput(f"{fixed} cannot change while the session runs. These can: {', '.join(CHANGEABLE)}.")
    given |= {"limit": next_limit(state, given.get("limit"))} if "model" not in given else {}
    settings = replace(state.settings, **given)
    for notice in await run_sync(requirements.require, settings, [requirements.ANY_AGENT]) if "model" in given else ():
        journal.append(e.Noticed(notice))
    await journal.record(e.SettingsChanged(settings))
    for task in state.unfinished:
        journal.wake(task)
