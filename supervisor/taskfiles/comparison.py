"""Comparing a task file, as it is now, with a session that began with it. Nothing here reads a file."""

import graphlib
from collections.abc import Collection, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.keys import without_keys
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.matching import as_stored, renamed, session_ids
from ramet.supervisor.taskfiles.selection import select
from ramet.supervisor.taskfiles.workflow import Expansion


class Fate(StrEnum):
    """What becomes of a task when its session goes on with the file."""

    NEW = "new"
    CHANGED = "changed"  # it starts afresh
    UNBLOCKED = "unblocked"  # it was skipped, and what it needs can now land
    RETRIED = "retried"
    UNFINISHED = "unfinished"  # it goes on from where it was
    LANDED = "landed"
    LANDED_CHANGED = "landed_changed"  # it is not run again all the same
    NOT_LANDED = "not_landed"  # it has not changed, and stays as it ended
    DISCARDED = "discarded"
    LEFT_OUT = "left_out"  # it would run, but --only does not name it
    REMOVED = "removed"
    REMOVED_LANDED = "removed_landed"  # its work stays in the result


STARTS_AFRESH = (Fate.NEW, Fate.CHANGED, Fate.UNBLOCKED)
RUNS = (*STARTS_AFRESH, Fate.RETRIED, Fate.UNFINISHED)


class Comparison(Struct, frozen=True, kw_only=True):
    """A file's tasks under the ids that they have in the session, and the fate of each."""

    specs: Sequence[TaskSpec]
    chosen: Collection[str]  # all the file's ids, or those that --only takes
    fates: dict[str, Fate]  # also of the tasks that are gone from the file
    left_out: int  # how many tasks would start afresh but for --only
    amended: Sequence[TaskSpec]  # those that keep their landed work, and take another `until` or `max_rounds`

    def having(self, *fates: Fate) -> list[str]:
        """Return the ids of the tasks that have one of these fates, in the file's order."""
        return [name for name, fate in self.fates.items() if fate in fates]


def compare(session: Session, file: Expansion, *, only: Sequence[str] = (), retry: bool = False) -> Comparison:
    """Say what becomes of each task. With `retry`, those that have not changed and did not land get another go."""
    known = {task.id: task for task in session.tasks.values() if task.from_file}
    ids = session_ids(file.specs, [task.spec for task in known.values()], file.groups)
    specs = [renamed(spec, ids) for spec in file.specs]
    groups = {name: [ids[member] for member in members] for name, members in file.groups.items()}
    chosen = select(specs, groups | {spec.id: [spec.id] for spec in specs}, only)

    by_id = {spec.id: spec for spec in specs}
    fates = dict.fromkeys(by_id, Fate.NEW)
    left_out = 0
    for name in graphlib.TopologicalSorter({spec.id: spec.needs for spec in specs}).static_order():
        fate = _fate(by_id[name], known.get(name), fates, retry=retry)
        fates[name] = Fate.LEFT_OUT if fate in RUNS and name not in chosen else fate
        if fate in STARTS_AFRESH and name not in chosen:
            left_out += 1
    for name, task in known.items():
        if name in by_id:
            continue
        if _has_landed(task):
            fates[name] = Fate.REMOVED_LANDED
        elif not task.unwanted:
            fates[name] = Fate.REMOVED
    amended = [spec for spec in specs if spec.id in known and _is_amended(spec, known[spec.id])]
    return Comparison(specs=specs, chosen=chosen, fates=fates, left_out=left_out, amended=amended)


def require_free_ids(session: Session, comparison: Comparison) -> None:
    """Refuse a new task whose id belongs to a task that is not the file's, such as one from `spawn`."""
    for name in comparison.having(Fate.NEW):
        if name in session.tasks and not session.tasks[name].from_file:
            raise BadInput(
                f'Session {session.id} has a task "{name}" from outside the file. Give the new one another id.'
            )


def _is_amended(spec: TaskSpec, task: Task) -> bool:
    """Return whether a task that is between two rounds, or ran out of them, differs only in `until` or `max_rounds`."""
    if not (spec.until and task.spec.until and task.last_landed) or task.ok:
        return False
    as_before = replace(spec, until=task.spec.until, max_rounds=task.spec.max_rounds)
    return _text_of(spec) != _text_of(task.spec) and _text_of(as_before) == _text_of(task.spec)


def _fate(spec: TaskSpec, task: Task | None, fates: dict[str, Fate], *, retry: bool) -> Fate:
    """Return the fate of one task of the file. `fates` holds those of its needs already."""
    if task is None or (task.removed and not _has_landed(task)):
        return Fate.NEW
    has_changed = _text_of(spec) != _text_of(task.spec)
    if _is_amended(spec, task):
        return _fate_of_landed(task, retry=retry)
    if _has_landed(task):
        return Fate.LANDED_CHANGED if has_changed else _fate_of_landed(task, retry=retry)
    if has_changed:
        return Fate.CHANGED
    if task.unwanted:
        return Fate.DISCARDED
    if _needs_have_changed(spec, task):
        return Fate.CHANGED
    if not task.ending:
        return Fate.UNFINISHED
    can_land = (*RUNS, Fate.LEFT_OUT, Fate.LANDED, Fate.LANDED_CHANGED)
    if task.state is State.SKIPPED and not task.attempts and all(fates[need] in can_land for need in spec.needs):
        return Fate.UNBLOCKED
    return Fate.RETRIED if retry else Fate.NOT_LANDED


def _fate_of_landed(task: Task, *, retry: bool) -> Fate:
    """Return the fate of a task that has landed once. A follow-up may be under way, or may have failed."""
    if not task.ending:
        return Fate.UNFINISHED
    if task.ok:
        return Fate.LANDED
    return Fate.RETRIED if retry else Fate.NOT_LANDED


def _has_landed(task: Task) -> bool:
    return task.state in LANDED or task.last_landed is not None or task.pull_request is not None


def _needs_have_changed(spec: TaskSpec, task: Task) -> bool:
    """Return whether the task's needs have changed in a way that matters. Work under way had all its old needs."""
    if task.attempts:
        return not set(spec.needs) <= set(task.spec.needs)
    return set(spec.needs) != set(task.spec.needs)


def _text_of(spec: TaskSpec) -> str:
    """Return all that decides what a task does. An agent sees no more of its item than its prompt holds."""
    item = spec.item if spec.command else None
    return as_stored(without_keys(replace(spec, needs=(), item=item)))
