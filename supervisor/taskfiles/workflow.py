"""From tasks as written to tasks that can run: items are expanded, ids are given, and `needs` are resolved.

A written task with `for_each` becomes one task for each item. Its written id then stands for all of those, so that
a task which needs that id waits for every one of them.
"""

import graphlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from ramet.supervisor import globs
from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.message_template import with_item
from ramet.supervisor.settings.schema import DataFile, TaskSpec, TaskTable
from ramet.supervisor.settings.values import MAX_COMMAND_LENGTH
from ramet.supervisor.taskfiles import items
from ramet.supervisor.taskfiles.data import DataItem, fields_named, read_items, relative
from ramet.supervisor.taskfiles.ids import default_id, row_label, unused
from ramet.supervisor.taskfiles.paths import fill_paths
from ramet.supervisor.taskfiles.rows import MAX_ROWS
from ramet.supervisor.taskfiles.versions import version_of
from ramet.supervisor.taskfiles.written import WrittenTask
from ramet.supervisor.text import did_you_mean, one_line, plain, without_references

_MAX_CHARACTERS = 256 << 20
_MAX_NEEDS = 2_000_000
_MAX_VALUE_IN_MESSAGE = 2000

# A task without `for_each` has the one item None.
_Item = str | DataItem | None
# This maps each id that `needs` may name to the ids of the tasks that it stands for.
_Groups = dict[str, list[str]]


class _Expanded(NamedTuple):
    spec: TaskSpec
    where: str


class Expansion(NamedTuple):
    """The tasks of a file, and the ids of the tasks that each id in the file stands for."""

    specs: list[TaskSpec]
    groups: _Groups
    notices: tuple[str, ...] = ()  # These are about the files of rows.
    versions: Sequence[str | None] = ()  # For each of `specs`, this is its version if its own text would not tell it.


def expand(
    written: Sequence[WrittenTask],
    paths: Callable[[], Sequence[str]],
    existing: Collection[str] = (),
    root: Path | None = None,
) -> list[TaskSpec]:
    """Return the tasks that the written ones stand for.

    `paths` lists the base commit's files, and its folders with a final slash. `existing` are the ids already in use.
    """
    return expand_with_groups(written, paths, existing, root).specs


def expand_with_groups(
    written: Sequence[WrittenTask],
    paths: Callable[[], Sequence[str]],
    existing: Collection[str] = (),
    root: Path | None = None,
) -> Expansion:
    """Do as `expand` does, and also return what the written ids stand for."""
    paths = cache(paths)
    groups: _Groups = {name: [name] for name in existing}
    wanted: list[tuple[WrittenTask, _Item]] = []
    notices: list[str] = []
    for task in written:
        if task.table.id in groups:
            raise BadInput(f"{task.where}: another task has this id. Give each its own.")
        if task.table.id:
            groups[task.table.id] = []
        found: Sequence[_Item]
        if isinstance(task.table.for_each, DataFile):
            found, about_file = read_items(task, task.table.for_each, root, paths)
            notices += about_file
        else:
            found = _plain_items(task, task.table.for_each, paths)
        wanted += ((task, item) for item in found)
        _require_at_most(len(wanted), MAX_ROWS, "tasks", task.where)
    expanded = _make_tasks(wanted, groups)
    specs = _resolve_needs(expanded, groups)
    _refuse_cycles(specs, {spec.id: where for spec, where in expanded})
    versions = [_version(task.table, item) for task, item in wanted]
    return Expansion(specs, groups, tuple(dict.fromkeys(notices)), versions)


def _version(table: TaskTable, item: _Item) -> str | None:
    """Return the version of a task that is made from a file's rows, unless its filled text is all that counts."""
    if not isinstance(item, DataItem):
        return None
    # A report's line numbers and messages change from run to run, while the findings stay the same.
    if labels := sorted(row.label for row in item.members if row.label):
        return version_of(table, labels)
    # A command can read all of its row.
    return version_of(table, relative(item.value, item.root)) if table.command else None


def _require_at_most(number: int, limit: int, what: str, where: str) -> None:
    if number > limit:
        raise BadInput(f"{where}: with it there are more than {limit:,} {what}, which is the limit. Split the job.")


def _plain_items(
    task: WrittenTask, source: str | tuple[object, ...] | None, paths: Callable[[], Sequence[str]]
) -> Sequence[_Item]:
    if source is None:
        return [None]
    if isinstance(source, tuple):
        return [str(item) for item in source]
    found = _matching_paths(source, paths())
    if not found:
        raise BadInput(
            f'{task.where}: for_each = "{source}" matches nothing in the base commit. '
            "The pattern starts at the repository's root, and sees uncommitted files only with --dirty."
        )
    return found


def _matching_paths(glob: str, paths: Sequence[str]) -> list[str]:
    """Return the paths that match. A glob with a final slash matches only folders, which then keep their slash."""
    pattern = glob.removeprefix("./").rstrip("/")
    if glob.endswith("/"):
        return [path for path in paths if path.endswith("/") and globs.matches(pattern, path.rstrip("/"))]
    return [path.rstrip("/") for path in paths if globs.matches(pattern, path.rstrip("/"))]


def _make_tasks(wanted: Sequence[tuple[WrittenTask, _Item]], groups: _Groups) -> list[_Expanded]:
    """Return a task with a unique id for each item, and enter those ids in `groups`."""
    expanded = []
    repeats = Counter[str]()
    characters = 0
    for task, item in wanted:
        spec = _fill(task, item)
        characters += len(spec.objective)
        _require_at_most(characters, _MAX_CHARACTERS, "characters of prompts and commands", task.where)
        written_id = task.table.id
        name = spec.id
        # An id that the user wrote for a single task is reserved for it already.
        if item is not None or not written_id:
            name = unused(spec.id, groups, tried=max(repeats[spec.id], 1))
        repeats[spec.id] += 1
        groups[name] = [name]
        if written_id and item is not None:
            groups[written_id].append(name)
        expanded.append(_Expanded(msgspec.structs.replace(spec, id=name), task.where))
    return expanded


def _fill(task: WrittenTask, item: _Item) -> TaskSpec:
    """Return the task with the item put in place of its placeholders."""
    table = task.table
    values = {name: getattr(table, name) for name in TaskSpec.__struct_fields__}
    if item is not None:
        if table.prompt:
            values["prompt"] = _fill_prompt(table.prompt, item)
        if table.command:
            values["command"] = items.in_command(table.command, item, task.where)
        if table.check:
            values["check"] = items.in_command(table.check, item, task.where)
        if table.until:
            values["until"] = items.in_command(table.until, item, task.where)
        if table.commit_message:
            values["commit_message"] = _fill_commit_message(table.commit_message, item)
        values["paths"] = fill_paths(table.paths, item, task.where)
        if table.artifacts:
            values["artifacts"] = fill_paths(table.artifacts, item, task.where, "artifacts")
        values["item"] = item if isinstance(item, str) else item.value
    values["id"] = _task_id(table, item)
    spec = TaskSpec(**values)
    if spec.command and len(spec.command) > MAX_COMMAND_LENGTH:
        raise BadInput(f"{task.where}: filled in, its command is too long. Have it read the file $RAMET_INPUT.")
    try:
        # The log's reader applies the same limits, so nothing past them may be written.
        return msgspec.convert(msgspec.to_builtins(spec), TaskSpec)
    except msgspec.ValidationError as error:
        shown = one_line(items.in_text("{item}", item or ""), 60)
        raise BadInput(f'{task.where}: with the item "{shown}" filled in, it is not valid: {error}') from None


def _fill_prompt(prompt: str, item: str | DataItem) -> str:
    is_group = isinstance(item, DataItem) and item.group is not None
    if is_group and "{items}" not in prompt:
        prompt += "\n\nIts rows:\n{items}"
    return items.in_text(prompt, item)


def _fill_commit_message(template: str, item: str | DataItem) -> str:
    """Return the template with the item filled in. A value stays on its line, and a row's closes no issue."""

    def value_of(placeholder: str) -> str:
        if isinstance(item, str):
            return one_line(item, _MAX_VALUE_IN_MESSAGE)
        return without_references(one_line(item(placeholder), _MAX_VALUE_IN_MESSAGE))

    filled = with_item(template, value_of)
    return filled if filled.strip() else "{subject}"


def _task_id(table: TaskTable, item: _Item) -> str:
    """Return an id that follows from the content of the task and its item, and not from the order of the rows."""
    name = table.id or default_id(table.objective)
    if item is None:
        return name
    if not items.has_placeholder(name, item):
        if isinstance(item, DataItem) and item.group is None and isinstance(item.value, dict | list):
            return f"{name[:160]}:{_row_label(table, item)}"
        name += ":{item}"
    filled = plain(items.in_text(name, item))
    return filled.replace("\n", "\\n").replace("\t", "\\t")[:250] or "task"


def _row_label(table: TaskTable, item: DataItem) -> str:
    """Return the first field that the task uses, with a hash of all that it uses of the row."""
    # A report's line numbers and messages change from run to run, so its reader names each row.
    if label := item.members[0].label:
        return label
    fields = [item(field) for field in fields_named(table)]
    uses_whole_row = not fields or "{item}" in table.objective
    content = relative(item.value, item.root) if uses_whole_row else fields
    return row_label(fields[0] if fields else None, content)


def _resolve_needs(expanded: Sequence[_Expanded], groups: _Groups) -> list[TaskSpec]:
    # The needs are counted first, because those between two large groups could fill the memory.
    count = 0
    for spec, where in expanded:
        count += sum(len(groups.get(need, ())) for need in spec.needs)
        _require_at_most(count, _MAX_NEEDS, "needs", where)
    return [_with_needs(spec, groups, where) for spec, where in expanded]


def _with_needs(spec: TaskSpec, groups: _Groups, where: str) -> TaskSpec:
    members = []
    for need in spec.needs:
        if need not in groups:
            hint = did_you_mean(need, groups) or " Give that id to a task, or remove the need."
            raise BadInput(f'{where} needs "{need}", which is not defined.{hint}')
        members += groups[need]
    return msgspec.structs.replace(spec, needs=tuple(dict.fromkeys(members)))


def _refuse_cycles(specs: Sequence[TaskSpec], places: dict[str, str]) -> None:
    try:
        graphlib.TopologicalSorter({spec.id: spec.needs for spec in specs if spec.needs}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise BadInput(
            f"{places[cycle[0]]} can never start: {' needs '.join(cycle)}. Remove one of these needs."
        ) from None
