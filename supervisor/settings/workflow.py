"""From tasks as written to tasks that can run: items expanded, ids given, and `needs` resolved."""

import graphlib
from collections.abc import Callable, Collection, Sequence
from functools import cache

import msgspec

from ramet.supervisor import globs
from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings import items
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.settings.taskfile import Written, default_id, unused
from ramet.supervisor.text import did_you_mean, plain


def expand(
    written: Sequence[Written], paths: Callable[[], Sequence[str]], existing: Collection[str] = ()
) -> list[TaskSpec]:
    """`paths` lists the base commit's files, and its folders with a final slash. `existing` are ids already in use."""
    paths = cache(paths)
    groups: dict[str, list[str]] = {name: [name] for name in existing}
    for task in written:
        if task.table.id in groups:
            raise BadInput(f"{task.where}: another task has this id. Give each its own.")
        if task.table.id:
            groups[task.table.id] = []
    made: list[tuple[TaskSpec, str]] = []
    for task in written:
        for item in _items(task, paths):
            spec = _fill(task, item)
            name = task.table.id if item is None and task.table.id else unused(spec.id, groups)
            groups[name] = [name]
            if item is not None and task.table.id:
                groups[task.table.id].append(name)
            made.append((msgspec.structs.replace(spec, id=name), task.where))
    specs = [_with_needs(spec, groups, where) for spec, where in made]
    _refuse_cycles(specs, {spec.id: where for spec, where in made})
    return specs


def _items(task: Written, paths: Callable[[], Sequence[str]]) -> Sequence[str | None]:
    wanted = task.table.for_each
    if wanted is None:
        return [None]
    if not isinstance(wanted, str):
        return [str(item) for item in wanted]
    pattern, folders_only = wanted.removeprefix("./").rstrip("/"), wanted.endswith("/")
    found = [
        path if folders_only else path.rstrip("/")
        for path in paths()
        if (path.endswith("/") or not folders_only) and globs.matches(pattern, path.rstrip("/"))
    ]
    if not found:
        raise BadInput(
            f'{task.where}: for_each = "{wanted}" matches nothing in the base commit. '
            "The pattern starts at the repository's root, and sees uncommitted files only with --dirty."
        )
    return found


def _fill(task: Written, item: str | None) -> TaskSpec:
    values = msgspec.structs.asdict(task.table)
    del values["for_each"]
    name = task.table.id or default_id(task.table.objective)
    if item is not None:
        label = plain(item).replace("\n", "\\n").replace("\t", "\\t")
        name = (items.in_text(name, label) if items.PLACEHOLDER.search(name) else f"{name}:{label}")[:250] or "task"
        values["prompt"] = values["prompt"] and items.in_text(values["prompt"], item)
        for key in ("command", "check"):
            values[key] = values[key] and items.in_command(values[key], item, task.where)
    spec = TaskSpec(**{**values, "id": name})
    try:
        # The log's reader applies the same limits, so nothing past them may be written.
        return msgspec.convert(msgspec.to_builtins(spec), TaskSpec)
    except msgspec.ValidationError as error:
        raise BadInput(
            f'{task.where}: with the item "{plain(item or "")[:60]}" filled in, it is not valid: {error}'
        ) from None


def _with_needs(spec: TaskSpec, groups: dict[str, list[str]], where: str) -> TaskSpec:
    for need in spec.needs:
        if need not in groups:
            hint = did_you_mean(need, groups) or " Give that id to a task, or remove the need."
            raise BadInput(f'{where} needs "{need}", which is not defined.{hint}')
    return msgspec.structs.replace(spec, needs=tuple({member: None for need in spec.needs for member in groups[need]}))


def _refuse_cycles(specs: Sequence[TaskSpec], places: dict[str, str]) -> None:
    try:
        graphlib.TopologicalSorter({spec.id: spec.needs for spec in specs}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise BadInput(
            f"{places[cycle[0]]} can never start: {' needs '.join(cycle)}. Remove one of these needs."
        ) from None
