"""`for_each = { file = ... }`: the rows of a file, or groups of them, as what a task's placeholders stand for."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.message_template import placeholders_in
from ramet.supervisor.settings.schema import DataFile, TaskTable
from ramet.supervisor.taskfiles import rows
from ramet.supervisor.taskfiles.items import PLACEHOLDER_WITH_FIELDS, in_text
from ramet.supervisor.taskfiles.written import WrittenTask, find_files
from ramet.supervisor.text import did_you_mean, listing, one_line


class DataItem(Struct, frozen=True, kw_only=True):
    """The row, or the group of rows, from which one task is made."""

    members: list[rows.Row]
    group: str | None = None  # This is the value that the rows of a group share.
    path: Path
    root: Path | None

    @property
    def value(self) -> Any:
        """Return the row as it stands in the file, or for a group the list of its rows."""
        if self.group is None:
            return self.members[0].value
        return [row.value for row in self.members]

    def __call__(self, placeholder: str) -> str:
        """Return the text that a placeholder stands for: "item", "items" or "item.FIELD"."""
        if placeholder == "items":
            return self._all_rows()
        if placeholder == "item":
            return self._whole_item()
        return "\n".join(self.values_of(placeholder.removeprefix("item.")))

    def values_of(self, name: str) -> list[str]:
        """Return the different values that a field has in the rows, as text."""
        values: list[Any] = []
        for row in self.members:
            value = _field(row.value, name, rows.place(self.path, row.line))
            values += value if isinstance(value, rows.Cells) else [value]
        return list(dict.fromkeys(self._text(value) for value in values))

    def _all_rows(self) -> str:
        """Return the rows as a JSON array with one row on each line."""
        lines = []
        for row in self.members:
            text = self._text(row.value)
            lines.append(text if isinstance(row.value, dict) else json.dumps(text))
        return "[\n" + ",\n".join(lines) + "\n]"

    def _whole_item(self) -> str:
        if self.group is not None:
            return self.group
        value = self.members[0].value
        # In a table with one column, the cell is the item.
        if self.path.suffix.lower() in rows.TABLES and len(value) == 1:
            return "\n".join(self.values_of(next(iter(value))))
        return self._text(value)

    def _text(self, value: Any) -> str:
        value = relative(value, self.root)
        if value is None:
            return ""
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False)


def fields_named(table: TaskTable) -> list[str]:
    """Return the placeholders of the form "item.FIELD" that a task uses."""
    names = []
    for text in (
        table.id,
        table.prompt,
        table.command,
        table.check,
        table.until,
        *table.paths,
        *(table.artifacts or ()),
    ):
        names += PLACEHOLDER_WITH_FIELDS.findall(text or "")
    return [name for name in dict.fromkeys(names) if "." in name]


def _wanted_columns(table: TaskTable, source: DataFile) -> list[str]:
    in_message = [name for name in placeholders_in(table.commit_message or "") if "." in name]
    names = (*fields_named(table), *in_message, source.group_by or table.group_by)
    return [name.removeprefix("item.") for name in names if name]


def read_items(
    task: WrittenTask, source: DataFile, root: Path | None, paths: Callable[[], Sequence[str]]
) -> tuple[list[DataItem], list[str]]:
    """Return an item for each row of a task's data file, or for each group of rows, and the notices about the file."""
    from ramet.supervisor.taskfiles.data_formats import read_rows

    files = find_files(source.file, task)
    wanted = _wanted_columns(task.table, source)
    items: list[DataItem] = []
    notices: list[str] = []
    for path in files:
        contents = read_rows(path, wanted, root, paths)
        items += (DataItem(members=[row], path=path, root=root) for row in contents.rows)
        notices += contents.notices
        if len(items) > rows.MAX_ROWS:
            raise rows.too_many(Path(source.file))
    # Unless the task names a column, nothing shows that the table has a header.
    if not wanted and files[0].suffix.lower() in rows.TABLES:
        notices.append(
            f"The first row of {source.file} is taken for a header, and makes no task. If it is none, add one."
        )
    key = source.group_by or task.table.group_by
    if not key:
        _refuse_blank_prompts(task.table.prompt, items)
        return items, notices
    groups = defaultdict[str, list[rows.Row]](list)
    for item in items:
        groups[_group_of(item, key)] += item.members
    # A group may have rows from several files, so errors then name the pattern.
    path = files[0] if len(files) == 1 else Path(source.file)
    return [DataItem(members=members, group=group, path=path, root=root) for group, members in groups.items()], notices


def _refuse_blank_prompts(prompt: str | None, items: Sequence[DataItem]) -> None:
    if not prompt or PLACEHOLDER_WITH_FIELDS.sub("", prompt).strip():
        return
    for item in items:
        if not in_text(prompt, item).strip():
            where = rows.place(item.path, item.members[0].line)
            raise BadInput(f'{where}: a row leaves the prompt "{one_line(prompt, 60)}" blank. Fill or remove that row.')


def _group_of(item: DataItem, key: str) -> str:
    (row,) = item.members
    where = rows.place(item.path, row.line)
    name = key.removeprefix("item.")
    if len(item.values_of(name)) > 1:
        raise BadInput(
            f'{where}: "{key}" has several values, and a row is in one group. Group by "{name}.0", the first.'
        )
    if group := item(f"item.{name}"):
        return group
    # Nobody can fill in a tool's report, where a result may well have no file.
    if row.label:
        return f"(no {name})"
    raise BadInput(f'{where}: "{key}" is empty, so the row is in no group. Fill or remove it.')


def relative(value: Any, root: Path | None) -> Any:
    """Return the value with each path in it made relative to the repository's root.

    Linters print absolute paths, which would differ from clone to clone, and lead out of the worktree on macOS.
    """
    if isinstance(value, dict):
        return {key: relative(inner, root) for key, inner in value.items()}
    if isinstance(value, list):
        return [relative(inner, root) for inner in value]
    if isinstance(value, str) and root:
        return value.removeprefix(f"{root}/")
    return value


def _field(value: Any, name: str, where: str) -> Any:
    """Return a row's field. Dots lead into objects and arrays, unless a key has them. All beneath null is null."""
    if value is None:
        return None
    first, _, rest = name.partition(".")
    keys = list(value) if isinstance(value, dict) else []
    # Jira repeats a column only if some row has several values, so a lone cell counts as a list of one.
    if isinstance(value, str) and first.isdecimal():
        value = [value]
    if isinstance(value, list) and first.isdecimal():
        index = int(first[:18])  # Python refuses to convert a very long number.
        inner = value[index] if index < len(value) else None
    elif isinstance(value, list):
        return _field_of_each(value, name, where)
    elif (key := _matching_key(name, keys)) is not None:
        return value[key]
    elif (key := _matching_key(first, keys)) is not None:
        inner = value[key]
    else:
        raise _no_such_field(first, keys, where)
    return _field(inner, rest, where) if rest else inner


def _field_of_each(entries: list[Any], name: str, where: str) -> rows.Cells:
    """Return the values that a field has in the entries of an array, such as the names of an issue's labels."""
    values = rows.Cells()
    for entry in entries:
        value = _field(entry, name, where)
        if isinstance(value, rows.Cells):
            values += value
        elif value is not None:
            values.append(value)
    return values


def _matching_key(name: str, keys: list[str]) -> str | None:
    """Return the key that is `name`, or else the first that differs from it only in case and spacing."""
    if name in keys:
        return name
    wanted = rows.folded(name)
    return next((key for key in keys if rows.folded(key) == wanted), None)


def _no_such_field(name: str, keys: list[str], where: str) -> BadInput:
    hint = " Use {item}."
    if keys:
        hint = did_you_mean(name, keys) or f" It has: {one_line(listing(keys, 20), 300)}."
    return BadInput(f'{where}: the row has no field "{one_line(name)}".{hint}')
