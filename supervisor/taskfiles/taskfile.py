"""The task file: TOML or JSON with settings and tasks, or JSON Lines, CSV or a plain list with tasks alone."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.load import from_table
from ramet.supervisor.settings.schema import DataFile
from ramet.supervisor.settings.tomlfile import parse_toml
from ramet.supervisor.taskfiles import rows
from ramet.supervisor.taskfiles.rows import Row
from ramet.supervisor.taskfiles.written import KEYS, Written, find_file, parse_task
from ramet.supervisor.text import did_you_mean, listing, one_line
from ramet.supervisor.textfile import read_text

_EXAMPLE = 'Start each task with a [[task]] line, then prompt = "..." or command = "...".'
_HEADER = re.compile(r"(?m)^[ \t]*\[\[\s*task\s*\]\]")
_LOOKS_LIKE_TOML = re.compile(r"""(?m)^[ \t]*(\[+\s*tasks?\s*\]+\s*$|\w+\s*=\s*(".*"|'.*'|\[.*|\d+)\s*$)""")
_LISTS = (".txt", ".md", ".list", "")


@dataclass(frozen=True)
class TaskFile:
    path: Path
    settings: Mapping[str, Any]
    tasks: tuple[Written, ...]

    @property
    def files(self) -> list[Path]:
        sources = ((task, task.table.for_each) for task in self.tasks)
        data = (find_file(source.file, task) for task, source in sources if isinstance(source, DataFile))
        return [self.path, *data, *{task.schema_file for task in self.tasks if task.schema_file}]


def locate(name: Path, root: Path) -> Path:
    """A file, or else the saved workflow of that name."""
    if len(name.parts) != 1 or (os.path.exists(name) and not os.path.isdir(name)):
        return name
    saved = {
        path.stem: path for path in sorted(root.glob(".ramet/workflows/*.*"), key=lambda path: path.suffix == ".toml")
    }
    stem = name.name.removesuffix(".toml")
    if saved and stem not in saved:
        hint = did_you_mean(stem, saved) or f" The workflows are: {listing(list(saved), 20)}."
        raise BadInput(f"{name}: No such file, and no such workflow in .ramet/workflows.{hint}")
    return saved.get(stem, name)


def read_task_file(path: Path, folders: tuple[Path, ...] = ()) -> TaskFile:
    """Without `folders`, a task may name no file."""
    text, suffix = read_text(path), path.suffix.lower()
    settings: Mapping[str, object] = {}
    is_toml = suffix == ".toml" or (
        suffix not in rows.TABLES and (_HEADER.search(text) or _LOOKS_LIKE_TOML.search(text))
    )
    if is_toml:
        settings, found = _from_toml(text, path)
    elif rows.is_json(text, path):
        settings, found = _from_json(text, path)
    elif suffix in rows.TABLES:
        found = rows.bounded(rows.csv_rows(text, path, KEYS), path)
    elif suffix in _LISTS:
        found = rows.bounded(rows.list_rows(text), path)
    else:
        raise BadInput(
            f"{path}: this kind of file is not known. Its name must end in .toml, .json, .jsonl, .csv or .txt."
        )
    with _pinpointed(path, text, (0, len(text))):
        settings = from_table(settings, str(path))
    tasks = []
    for number, row in enumerate(found, 1):
        where = rows.place(path, row.line) if row.line else str(path)
        table = row.value if is_toml else _table(row.value, where, typed=suffix not in rows.TABLES)
        label = f'"{one_line(table["id"])}"' if isinstance(table.get("id"), str) else number
        with _pinpointed(path, text, row.span):
            task = parse_task(table, f"{where}: task {label}", folders)
        tasks.append(task if is_toml else dataclasses.replace(task, table=replace(task.table, item=row.value)))
    return TaskFile(path, settings, tuple(tasks))


def read_own_task_file(path: Path, root: Path) -> TaskFile:
    return read_task_file(path, (path.absolute().parent, Path.cwd(), root))


def _from_toml(text: str, path: Path) -> tuple[dict[str, Any], list[Row]]:
    starts = [row.value for row in rows.bounded((Row(found.start(), 0) for found in _HEADER.finditer(text)), path)]
    document = parse_toml(text, path)
    tables = document.pop("task", None)
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f"{path}: found no [[task]] tables. {_EXAMPLE}")
    if rows.depth([document, tables]) > rows.MAX_DEPTH:
        raise BadInput(f"{path}: it is nested more than {rows.MAX_DEPTH} deep, which is the limit.")
    if len(starts) != len(tables):
        return document, [Row(table, 0, (0, len(text))) for table in tables]
    found, line = [], text.count("\n", 0, starts[0]) + 1
    for table, start, end in zip(tables, starts, [*starts[1:], len(text)], strict=True):
        found.append(Row(table, line, (start, end)))
        line += text.count("\n", start, end)
    return document, found


def _from_json(text: str, path: Path) -> tuple[dict[str, Any], list[Row]]:
    found = rows.bounded(rows.json_values(text, path), path)
    whole = found[0].value if len(found) == 1 and text.lstrip().startswith("{") else {}
    key = next((key for key in ("task", "tasks") if isinstance(whole.get(key), list)), None)
    if key is None:
        return {}, found
    settings = {name: value for name, value in whole.items() if name not in (key, "$schema") and value is not None}
    for opening in re.finditer(rf'"{key}"\s*:\s*(?=\[)', text):
        located = rows.bounded(rows.json_values(text, path, opening.end(), one=True), path)
        if [row.value for row in located] == whole[key]:
            return settings, located
    return settings, [Row(value, 0) for value in whole[key]]


def _table(value: object, where: str, *, typed: bool) -> dict[str, Any]:
    """What is null or blank is not given."""
    if not isinstance(value, str | dict):
        raise BadInput(f'{where}: a task must be a prompt in quotes, or an object with "prompt" or "command".')
    given = {"prompt": value} if isinstance(value, str) else value
    table = {
        rows.folded(key): one
        for key, one in given.items()
        if one is not None and (one != "" or key == "prompt") and (typed or one)
    }
    if type(table.get("id")) is int:
        table["id"] = str(table["id"])
    for key in () if typed else table.keys() & {"needs", "race"}:
        if key == "needs" or not table[key].isdecimal():
            table[key] = [word.strip() for word in re.split(r"[,;\n]", table[key]) if word.strip()]
    return table


@contextmanager
def _pinpointed(path: Path, text: str, span: tuple[int, int]) -> Iterator[None]:
    """A complaint about a key gets that key's own line."""
    try:
        yield
    except BadInput as error:
        complaint = re.sub(rf"^(line \d+ of )?{re.escape(str(path))}", "", str(error))
        for key in reversed(re.findall(r'(?:unknown key|:) "([^"]+)"', complaint)):
            pattern = re.compile(rf"""(?im)(?:^[ \t]*|[{{,][ \t]*)["']?({re.escape(key)})["']?\s*[=:]""")
            if found := pattern.search(text, *span):
                raise BadInput(rows.place(path, text.count("\n", 0, found.start(1)) + 1) + complaint) from None
        raise
