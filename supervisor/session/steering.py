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
from ramet.supervisor.settings.catalog import SETTINGS
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.settings.declaration import Change
from ramet.supervisor.settings.load import from_flags

_CHANGEABLE = [name for name, entry in SETTINGS.items() if entry.declared.change is Change.ANY_TIME]
_HALTED = "The user interrupted you here. Heed any message that follows, and otherwise go on."


async def steer(journal: Journal, scheduler: Scheduler, request: p.Halt | p.Compact | p.Change) -> None:
    """Carry out one of the interface's requests."""
    if isinstance(request, p.Change):
        await _change(journal, request.flags)
        return
    task = journal.state.task(request.task)
    if task.spec.command:
        raise BadInput(f'"{task.id}" runs a command, which can only be cancelled.')
    if isinstance(request, p.Compact):
        choice = choose(journal.state.settings, task.spec)
        if choice.is_external:
            raise BadInput(f"{choice.agent} compacts its own conversation.")
        await journal.record(e.CompactionRequested(task.id))
    elif task.state not in (State.RUNNING, State.WAITING):
        raise RametError(f'"{task.id}" is not at work ({task.state}), so there is nothing to interrupt.')
    elif not task.halted:
        await scheduler.send(e.MessageSent(task.id, "user", _HALTED, interrupt=True, halt=True))


async def _change(journal: Journal, flags: dict[str, str]) -> None:
    """Record the settings that the flags change, and wake the tasks, which may have been waiting for that."""
    state = journal.state
    given = from_flags(flags)
    for name in given:
        if name not in _CHANGEABLE:
            raise BadInput(f"{name} cannot change while the session runs. These can: {', '.join(_CHANGEABLE)}.")
    if "model" not in given:
        given["limit"] = next_limit(state, given.get("limit"))
    settings = replace(state.settings, **given)
    if "model" in given:
        notices = await run_sync(requirements.require, settings, [requirements.ANY_AGENT])
        for notice in notices:
            journal.append(e.Noticed(notice))
    await journal.record(e.SettingsChanged(settings))
    for task in state.unfinished:
        journal.wake(task)
