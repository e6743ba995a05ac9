"""`for_each = { file = ... }`: the rows of a file, or groups of them, as what a task's placeholders stand for."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import DataFile, TaskTable
from ramet.supervisor.taskfiles import rows
from ramet.supervisor.taskfiles.items import WITH_FIELDS
from ramet.supervisor.taskfiles.written import Written, find_file
from ramet.supervisor.text import did_you_mean, listing, one_line
from ramet.supervisor.textfile import read_text


@dataclass(frozen=True)
class Datum:
    """One task's rows. Called with a placeholder's name, it gives the text for that."""

    members: list[rows.Row]
    group: str | None
    path: Path
    root: Path | None

    @property
    def item(self) -> Any:
        return self.members[0].value if self.group is None else [row.value for row in self.members]

    def __call__(self, name: str) -> str:
        if name == "items":
            return (
                "[\n"
                + ",\n".join(
                    self._text(row.value) if isinstance(row.value, dict) else json.dumps(self._text(row.value))
                    for row in self.members
                )
                + "\n]"
            )
        if name == "item":
            value = self.members[0].value
            single = self.path.suffix.lower() in rows.TABLES and len(value) == 1
            return self._text(next(iter(value.values())) if single else value) if self.group is None else self.group
        values = (
            self._text(_field(row.value, name.removeprefix("item."), rows.place(self.path, row.line)))
            for row in self.members
        )
        return "\n".join(dict.fromkeys(values))

    def _text(self, value: Any) -> str:
        value = relative(value, self.root)
        return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def fields_named(table: TaskTable) -> list[str]:
    texts = (text for text in (table.id, table.prompt, table.command, table.check) if text)
    return list(dict.fromkeys(name for text in texts for name in WITH_FIELDS.findall(text) if "." in name))


def _wanted(table: TaskTable, source: DataFile) -> list[str]:
    names = (*fields_named(table), source.group_by or table.group_by)
    return [name.removeprefix("item.") for name in names if name]


def unconfirmed_headers(tasks: Sequence[Written]) -> list[str]:
    """Notices. Where a task names no column, nothing shows whether its table has a header."""
    files = (
        source.file
        for task in tasks
        if isinstance(source := task.table.for_each, DataFile) and not _wanted(task.table, source)
    )
    return [
        f"The first row of {file} is taken for a header, and makes no task. If it is none, add one."
        for file in dict.fromkeys(files)
        if Path(file).suffix.lower() in rows.TABLES
    ]


def data_of(task: Written, source: DataFile, root: Path | None) -> list[Datum]:
    path, key = find_file(source.file, task), source.group_by or task.table.group_by
    found = _read(path, _wanted(task.table, source))
    if not key:
        return [Datum([row], None, path, root) for row in found]
    groups = defaultdict(list)
    for row in found:
        if not (value := Datum([row], None, path, root)(f"item.{key.removeprefix('item.')}")):
            raise BadInput(
                f'{rows.place(path, row.line)}: "{key}" is empty, so the row is in no group. Fill or remove it.'
            )
        groups[value].append(row)
    return [Datum(members, value, path, root) for value, members in groups.items()]


def relative(value: Any, root: Path | None) -> Any:
    """Linters print absolute paths, which would differ from clone to clone, and lead out of the worktree on macOS."""
    if isinstance(value, dict):
        return {key: relative(inner, root) for key, inner in value.items()}
    if isinstance(value, list):
        return [relative(inner, root) for inner in value]
    return value.removeprefix(f"{root}/") if isinstance(value, str) and root else value


def _read(path: Path, wanted: list[str]) -> list[rows.Row]:
    text, suffix = read_text(path), path.suffix.lower()
    if rows.is_json(text, path):
        found = rows.bounded(rows.json_values(text, path), path)
        whole = found[0].value if len(found) == 1 and suffix == ".json" and text.lstrip().startswith("{") else {}
        if inner := next(
            (key for key, value in whole.items() if isinstance(value, list) and not whole.keys() & {*wanted}), None
        ):
            raise BadInput(
                f"{path}: it holds one object, and not an array of rows. If they are under {json.dumps(inner)}: "
                f"jq '.[{json.dumps(inner)}]'"
            )
        return [row for row in found if row.value is not None]
    return rows.bounded(
        rows.csv_rows(text, path, wanted, whole=True) if suffix in rows.TABLES or wanted else rows.list_rows(text), path
    )


def _field(value: Any, name: str, where: str) -> Any:
    """Dots lead into objects and arrays, unless a key has them itself. Beneath null all is null."""
    if value is None:
        return None
    first, _, rest = name.partition(".")
    if isinstance(value, list) and first.isdecimal():
        inner = next(iter(value[int(first[:18]) :]), None)
        return _field(inner, rest, where) if rest else inner
    keys = list(value) if isinstance(value, dict) else []
    for head, tail in ((name, ""), (first, rest)):
        key = head if head in keys else next((key for key in keys if rows.folded(key) == rows.folded(head)), None)
        if key is not None:
            return _field(value[key], tail, where) if tail else value[key]
    hint = did_you_mean(first, keys) or (f" It has: {one_line(listing(keys, 20), 300)}." if keys else " Use {item}.")
    raise BadInput(f'{where}: the row has no field "{one_line(first)}".{hint}')
