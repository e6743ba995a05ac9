"""Telling which task of a session each task of a changed file stands for.

The id usually says so. But the id of a `for_each` task is made from more than its item: from the text of a table that
has no id, from the fields that the text uses, and from the order of rows whose ids would be the same. So such a task is
first looked for by its item, and then keeps the id that it has in the session.
"""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Sequence

import msgspec
from msgspec.structs import replace

from ramet.supervisor.log.keys import without_keys
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.taskfiles.ids import unused

_MADE_FROM_TEXT = re.compile(r".*-[0-9a-f]{4}")
_NUMBER_OF_REPEAT = re.compile(r"-\d+$")

# A task for which this returns None is matched with none.
_Key = Callable[[TaskSpec], Hashable | None]


def as_stored(value: object) -> str:
    """Return a value as text that is the same before and after it has been through the log."""
    return json.dumps(msgspec.to_builtins(value), sort_keys=True)


def session_ids(specs: Sequence[TaskSpec], known: Sequence[TaskSpec], written_ids: Collection[str]) -> dict[str, str]:
    """Return the id in the session for the id of each of `specs`. `known` are the session's tasks from the file."""

    def by_table_and_item(spec: TaskSpec) -> Hashable | None:
        if spec.item is None:
            return None
        return _table_of(spec.id, written_ids), as_stored(spec.item)

    keys: list[_Key] = [
        lambda spec: (spec.id, spec.objective, as_stored(spec.item)),
        lambda spec: (key := by_table_and_item(spec)) and (key, spec.objective),
        by_table_and_item,
        lambda spec: spec.id,
    ]
    waiting = {spec.id: without_keys(spec) for spec in specs}
    free = {spec.id: spec for spec in known}
    ids: dict[str, str] = {}
    for key_of in keys:
        ids |= _pair_off(waiting, free, key_of)
    taken = {*(spec.id for spec in known), *waiting}
    claimed = set(ids.values())
    for name in waiting:
        ids[name] = unused(name, taken) if name in claimed else name
        taken.add(ids[name])
    return ids


def renamed(spec: TaskSpec, ids: dict[str, str]) -> TaskSpec:
    """Return the task with the ids that `session_ids` has given to it and to its needs."""
    return replace(spec, id=ids[spec.id], needs=tuple(ids[need] for need in spec.needs))


def _pair_off(waiting: dict[str, TaskSpec], free: dict[str, TaskSpec], key_of: _Key) -> dict[str, str]:
    """Pair the tasks that have equal keys, in order, and take them out of both tables."""
    candidates = defaultdict[Hashable, deque[str]](deque)
    for name, spec in free.items():
        if (key := key_of(spec)) is not None:
            candidates[key].append(name)
    pairs = {}
    for name, spec in list(waiting.items()):
        if found := candidates.get(key_of(spec)):
            pairs[name] = found.popleft()
            del waiting[name]
            del free[pairs[name]]
    return pairs


def _table_of(name: str, written_ids: Collection[str]) -> str:
    """Return the part of an id that the user chose for the task's table. It is empty if they chose none."""
    start, colon, _ = name.partition(":")
    if not colon:
        return _NUMBER_OF_REPEAT.sub("", name)
    if start not in written_ids and _MADE_FROM_TEXT.fullmatch(start):
        return ""
    return start
