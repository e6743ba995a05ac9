"""From tasks as written to tasks that can run: items expanded, ids given, and `needs` resolved."""

import graphlib
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path

import msgspec

from ramet.supervisor import globs
from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import DataFile, TaskSpec
from ramet.supervisor.taskfiles import items
from ramet.supervisor.taskfiles.data import Datum, data_of, fields_named, relative
from ramet.supervisor.taskfiles.ids import default_id, unused
from ramet.supervisor.taskfiles.rows import MAX_ROWS
from ramet.supervisor.taskfiles.written import Written
from ramet.supervisor.text import did_you_mean, one_line, plain

_MAX_CHARACTERS = 256 << 20
_MAX_NEEDS = 2_000_000


def expand(
    written: Sequence[Written],
    paths: Callable[[], Sequence[str]],
    existing: Collection[str] = (),
    root: Path | None = None,
) -> list[TaskSpec]:
    """`paths` lists the base commit's files, and its folders with a final slash. `existing` are ids already in use."""
    paths = cache(paths)
    groups: dict[str, list[str]] = {name: [name] for name in existing}
    wanted: list[tuple[Written, str | Datum | None]] = []
    for task in written:
        if task.table.id in groups:
            raise BadInput(f"{task.where}: another task has this id. Give each its own.")
        if task.table.id:
            groups[task.table.id] = []
        wanted += ((task, item) for item in _items(task, paths, root))
        _require_few(len(wanted), MAX_ROWS, "tasks", task.where)
    made: list[tuple[TaskSpec, str]] = []
    repeats, size = Counter[str](), 0
    for task, item in wanted:
        spec = _fill(task, item)
        _require_few(
            size := size + len(spec.objective), _MAX_CHARACTERS, "characters of prompts and commands", task.where
        )
        name = task.table.id if item is None and task.table.id else unused(spec.id, groups, max(repeats[spec.id], 1))
        repeats[spec.id] += 1
        groups[name] = [name]
        if item is not None and task.table.id:
            groups[task.table.id].append(name)
        made.append((msgspec.structs.replace(spec, id=name), task.where))
    size = 0
    for spec, where in made:
        _require_few(size := size + sum(len(groups.get(need, ())) for need in spec.needs), _MAX_NEEDS, "needs", where)
    specs = [_with_needs(spec, groups, where) for spec, where in made]
    _refuse_cycles([spec for spec in specs if spec.needs], {spec.id: where for spec, where in made})
    return specs


def _require_few(number: int, most: int, what: str, where: str) -> None:
    if number > most:
        raise BadInput(f"{where}: with it there are more than {most:,} {what}, which is the limit. Split the job.")


def _items(task: Written, paths: Callable[[], Sequence[str]], root: Path | None) -> Sequence[str | Datum | None]:
    wanted = task.table.for_each
    if wanted is None:
        return [None]
    if isinstance(wanted, DataFile):
        return data_of(task, wanted, root)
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


def _fill(task: Written, item: str | Datum | None) -> TaskSpec:
    values = msgspec.structs.asdict(task.table)
    del values["for_each"], values["group_by"]
    if item is not None:
        prompt = values["prompt"]
        if prompt and isinstance(item, Datum) and item.group is not None and "{items}" not in prompt:
            prompt += "\n\nIts rows:\n{items}"
        values["prompt"] = prompt and items.in_text(prompt, item)
        for key in ("command", "check"):
            values[key] = values[key] and items.in_command(values[key], item, task.where)
        values["item"] = item if isinstance(item, str) else item.item
    spec = TaskSpec(**{**values, "id": _name(task, item)})
    try:
        # The log's reader applies the same limits, so nothing past them may be written.
        return msgspec.convert(msgspec.to_builtins(spec), TaskSpec)
    except msgspec.ValidationError as error:
        if "length" in str(error) and "$.command" in str(error):
            raise BadInput(
                f"{task.where}: filled in, its command is too long. Have it read the file $RAMET_INPUT."
            ) from None
        raise BadInput(
            f'{task.where}: with the item "{one_line(items.in_text("{item}", item or ""), 60)}" filled in, it '
            f"is not valid: {error}"
        ) from None


def _name(task: Written, item: str | Datum | None) -> str:
    """It follows from the content, and not from the order of the rows."""
    name = task.table.id or default_id(task.table.objective)
    if item is None:
        return name
    if not (items.PLACEHOLDER if isinstance(item, str) else items.WITH_FIELDS).search(name):
        if isinstance(item, Datum) and item.group is None and isinstance(item.item, dict | list):
            whole = not fields_named(task.table) or "{item}" in task.table.objective
            content = relative(item.item, item.root) if whole else [item(field) for field in fields_named(task.table)]
            mark = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]
            label = [one_line(item(field), 60) for field in fields_named(task.table)[:1]]
            return f"{name[:160]}:{'-'.join([*label, mark])}"
        name += ":{item}"
    return plain(items.in_text(name, item)).replace("\n", "\\n").replace("\t", "\\t")[:250] or "task"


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
