"""The task file: TOML or JSON with settings and tasks, or JSON Lines, CSV or a plain list with tasks alone."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.load import from_table
from ramet.supervisor.settings.schema import DataFile
from ramet.supervisor.settings.tomlfile import parse_toml
from ramet.supervisor.settings.values import BadKey
from ramet.supervisor.taskfiles import rows
from ramet.supervisor.taskfiles.csv_rows import csv_rows
from ramet.supervisor.taskfiles.json_rows import FOR_TASKS, array_rows, is_json, json_rows, sole_object
from ramet.supervisor.taskfiles.list_rows import list_rows
from ramet.supervisor.taskfiles.rows import Row
from ramet.supervisor.taskfiles.totals import notices_of_totals
from ramet.supervisor.taskfiles.written import KEYS, WrittenTask, find_files, parse_task
from ramet.supervisor.text import did_you_mean, listing, one_line
from ramet.supervisor.textfile import read_text

_EXAMPLE = 'Start each task with a [[task]] line, then prompt = "..." or command = "...".'
_TASK_HEADER = re.compile(r"(?m)^[ \t]*\[\[\s*task\s*\]\]")
_LOOKS_LIKE_TOML = re.compile(r"""(?m)^[ \t]*(\[+\s*tasks?\s*\]+\s*$|\w+\s*=\s*(".*"|'.*'|\[.*|\d+)\s*$)""")
# A task file may be the output of a slow program, as in `ramet batch <(linter)`.
_PIPE_SECONDS = 300
_NUMBER_KEYS = ("max_rounds", "race", "timeout")
_LIST_SUFFIXES = (".txt", ".md", ".list", "")


class TaskFile(Struct, frozen=True):
    """The checked settings and tasks of one file."""

    path: Path
    settings: Mapping[str, Any]
    tasks: tuple[WrittenTask, ...]
    notices: tuple[str, ...] = ()

    @property
    def files(self) -> list[Path]:
        """Return the task file itself, and the data files and schemas that its tasks name."""
        files = [self.path]
        for task in self.tasks:
            if isinstance(task.table.for_each, DataFile):
                files += find_files(task.table.for_each.file, task)
        schemas = {task.schema_file for task in self.tasks if task.schema_file}
        return [*files, *schemas]


def locate(name: Path, root: Path) -> Path:
    """Return the file of this name, or else the saved workflow of this name."""
    if len(name.parts) != 1 or (os.path.exists(name) and not os.path.isdir(name)):
        return name
    # TOML files come last, so that they win over other files with the same stem.
    workflows = sorted(root.glob(".ramet/workflows/*.*"), key=lambda path: path.suffix == ".toml")
    saved = {path.stem: path for path in workflows}
    stem = name.name.removesuffix(".toml")
    if saved and stem not in saved:
        hint = did_you_mean(stem, saved) or f" The workflows are: {listing(list(saved), 20)}."
        raise BadInput(f"{name}: No such file, and no such workflow in .ramet/workflows.{hint}")
    return saved.get(stem, name)


def read_task_file(path: Path, folders: tuple[Path, ...] = ()) -> TaskFile:
    """Read and check a task file. Its tasks may name files only if there are `folders` in which to look for them."""
    text = read_text(path, wait=_PIPE_SECONDS)
    is_toml = _is_toml(text, path)
    document, found = _from_toml(text, path) if is_toml else _from_other_format(text, path)
    with _naming_the_line(path, text, (0, len(text)), str(path)):
        settings = from_table(document, str(path))
    all_text = path.suffix.lower() in rows.TABLES
    tasks = []
    for number, row in enumerate(found, 1):
        where = rows.place(path, row.line)
        table = row.value if is_toml else _task_table(row.value, where, all_text=all_text)
        label = f'"{one_line(table["id"])}"' if isinstance(table.get("id"), str) else number
        with _naming_the_line(path, text, row.span, where):
            task = parse_task(table, f"{where}: task {label}", folders)
        if not is_toml:
            task = replace(task, table=replace(task.table, item=row.value))
        tasks.append(task)
    notices = notices_of_totals(found, path) if all_text else []
    return TaskFile(path, settings, tuple(tasks), tuple(notices))


def read_own_task_file(path: Path, root: Path) -> TaskFile:
    """Read a task file that the user chose, whose tasks may therefore name other files."""
    return read_task_file(path, (path.absolute().parent, Path.cwd(), root))


def _is_toml(text: str, path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return True
    if suffix in rows.TABLES:
        return False
    return bool(_TASK_HEADER.search(text) or _LOOKS_LIKE_TOML.search(text))


def _from_toml(text: str, path: Path) -> tuple[dict[str, Any], list[Row]]:
    """Return the settings, and a row for each task."""
    starts = rows.bounded((found.start() for found in _TASK_HEADER.finditer(text)), path)
    document = parse_toml(text, path)
    tables = document.pop("task", None)
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f"{path}: found no [[task]] tables. {_EXAMPLE}")
    if rows.depth([document, tables]) > rows.MAX_DEPTH:
        raise BadInput(f"{path}: it is nested more than {rows.MAX_DEPTH} deep, which is the limit.")
    # The lines are not known if tasks are written inline, or if a prompt holds a header.
    if len(starts) != len(tables):
        return document, [Row(table, line=0, span=(0, len(text))) for table in tables]
    found = []
    line = rows.line_at(text, starts[0])
    ends = [*starts[1:], len(text)]
    for table, start, end in zip(tables, starts, ends, strict=True):
        found.append(Row(table, line, (start, end)))
        line += text.count("\n", start, end)
    return document, found


def _from_other_format(text: str, path: Path) -> tuple[dict[str, Any], list[Row]]:
    """Return the settings, which only JSON can hold, and a row for each task."""
    suffix = path.suffix.lower()
    if is_json(text, path):
        return _from_json(text, path)
    if suffix in rows.TABLES:
        return {}, rows.bounded(csv_rows(text, path, KEYS), path)
    if suffix in _LIST_SUFFIXES:
        return {}, rows.bounded(list_rows(text), path)
    raise BadInput(f"{path}: this kind of file is not known. Its name must end in .toml, .json, .jsonl, .csv or .txt.")


def _from_json(text: str, path: Path) -> tuple[dict[str, Any], list[Row]]:
    found = rows.bounded(json_rows(text, path, FOR_TASKS), path)
    document = sole_object(found, text)
    key = next((key for key in ("task", "tasks") if isinstance(document.get(key), list)), None)
    if key is None:
        return {}, found
    settings = {name: value for name, value in document.items() if name not in (key, "$schema") and value is not None}
    # The array is read again from the text, so that each task has its line.
    for opening in re.finditer(rf'"{key}"\s*:\s*(?=\[)', text):
        located = rows.bounded(array_rows(text, path, opening.end(), FOR_TASKS), path)
        if [row.value for row in located] == document[key]:
            return settings, located
    return settings, [Row(value, line=0) for value in document[key]]


def _task_table(row: object, where: str, *, all_text: bool) -> dict[str, Any]:
    """Return the keys of the task that a row describes. `all_text` is for CSV, whose cells cannot hold lists."""
    if isinstance(row, str):
        row = {"prompt": row}
    if not isinstance(row, dict):
        raise BadInput(f'{where}: a task must be a prompt in quotes, or an object with "prompt" or "command".')
    table = {}
    for key, value in row.items():
        # What is null or blank is not given. A blank prompt in JSON is kept, so that the error can name it.
        is_blank = value == "" and (all_text or key != "prompt")
        if value is not None and not is_blank and not _is_empty_cell(key, value):
            table[rows.folded(key)] = value
    if type(table.get("id")) is int:
        table["id"] = str(table["id"])
    for key in ("needs", "paths", "artifacts"):
        if all_text and key in table:
            table[key] = _split_cell(table[key])
    if all_text and "race" in table and not table["race"].isdecimal():
        table["race"] = _split_cell(table["race"])
    return table


def _is_empty_cell(key: str, value: object) -> bool:
    """pandas writes NaN for an empty cell. Where a number is meant, NaN may as well be a sum that went wrong."""
    return isinstance(value, float) and math.isnan(value) and rows.folded(key) not in _NUMBER_KEYS


def _split_cell(cell: str) -> list[str]:
    return [word.strip() for word in re.split(r"[,;\n]", cell) if word.strip()]


@contextmanager
def _naming_the_line(path: Path, text: str, span: tuple[int, int], where: str) -> Iterator[None]:
    """Have an error about a key start with that key's own line, in place of `where`. The key stands within `span`."""
    try:
        yield
    except BadKey as error:
        for key in reversed(error.keys):
            # This matches the key in TOML or in JSON, at the start of a line or in an inline table.
            pattern = re.compile(rf"""(?im)(?:^[ \t]*|[{{,][ \t]*)["']?({re.escape(key)})["']?\s*[=:]""")
            if found := pattern.search(text, *span):
                line = rows.line_at(text, found.start(1))
                raise BadInput(rows.place(path, line) + str(error).removeprefix(where)) from None
        raise
