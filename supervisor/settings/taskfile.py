"""The task file: TOML or JSON with settings and tasks, or JSON Lines, CSV or a plain list with tasks alone."""

import hashlib
import os
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings import rows
from ramet.supervisor.settings.answers import read_schema
from ramet.supervisor.settings.load import from_table
from ramet.supervisor.settings.rows import Row
from ramet.supervisor.settings.schema import DataFile, Settings, TaskTable
from ramet.supervisor.settings.tomlfile import parse_toml, read_text
from ramet.supervisor.settings.values import convert
from ramet.supervisor.text import did_you_mean, encodable, listing, one_line

_EXAMPLE = 'Start each task with a [[task]] line, then prompt = "..." or command = "...".'
_HEADER = re.compile(r"(?m)^[ \t]*\[\[\s*task\s*\]\]")
_LOOKS_LIKE_TOML = re.compile(r"""(?m)^[ \t]*(\[+\s*tasks?\s*\]+\s*$|\w+\s*=\s*(".*"|'.*'|\[.*|\d+)\s*$)""")
_LISTS = (".txt", ".md", ".list", "")
_KEYS = [name for name in TaskTable.__struct_fields__ if name != "item"]


@dataclass(frozen=True)
class Written:
    """A task as the user wrote it, before `for_each` is expanded."""

    table: TaskTable
    where: str
    folders: tuple[Path, ...] = ()  # in which the files that it names are looked for


@dataclass(frozen=True)
class TaskFile:
    path: Path
    settings: Mapping[str, Any]
    tasks: tuple[Written, ...]

    @property
    def files(self) -> list[Path]:
        sources = ((task, task.table.for_each) for task in self.tasks)
        return [self.path, *(find_file(source.file, task) for task, source in sources if isinstance(source, DataFile))]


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
    elif suffix in rows.JSON or (suffix not in rows.TABLES and re.match(r'\s*(\{\s*"|\[\s*[{"\]])', text)):
        settings, found = _from_json(text, path)
    elif suffix in rows.TABLES:
        found = rows.bounded(rows.csv_rows(text, path, _KEYS), path)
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
        tasks.append(task if is_toml else Written(replace(task.table, item=row.value), task.where, folders))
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


def find_file(name: str, task: Written) -> Path:
    """The first that exists. A task file may come with a repository, and so must not pass the user's secrets on."""
    from ramet.sandbox.policy import credential_paths, within

    if not task.folders or "\0" in name:
        raise BadInput(f'{task.where} cannot name the file "{one_line(name)}". Only a task file of yours can name one.')
    places = list(dict.fromkeys(folder / os.path.expanduser(name) for folder in task.folders))
    path = next((place for place in places if os.path.exists(place)), None)
    if path is None:
        raise BadInput(f'{task.where}: there is no file "{one_line(name)}". Looked for: {", ".join(map(str, places))}')
    if within(path.resolve(), (*credential_paths(), Path("/proc"))) or not os.path.isfile(path):
        raise BadInput(f'{task.where}: "{one_line(name)}" holds credentials, or is no regular file. Name another.')
    return path


def parse_task(table: Mapping[str, object], where: str, folders: tuple[Path, ...] = ()) -> Written:
    for key in table:
        if key in Settings.__struct_fields__ and key not in _KEYS:
            raise BadInput(f'{where}: "{key}" is a setting of the whole file. Move it above the first [[task]].')
        if key not in _KEYS:
            hint = did_you_mean(key, _KEYS) or f" The keys are: {', '.join(_KEYS)}."
            raise BadInput(f'{where}: unknown key "{one_line(key)}".{hint}')
    if isinstance(source := table.get("for_each"), dict):
        convert(source, DataFile, f'{where}: "for_each"')
    if isinstance(table.get("needs"), str):
        table = {**table, "needs": [table["needs"]]}
    task = TaskTable(**{"id": "", **convert(table, TaskTable, where)})
    if bool(task.prompt) == bool(task.command):
        has = 'both "prompt" and "command"' if task.prompt else 'neither "prompt" nor "command"'
        raise BadInput(f"{where} has {has}. Give it exactly one.")
    if task.command and (task.model or task.agent or isinstance(task.race, tuple)):
        raise BadInput(f"{where} runs a command, so naming an agent or a model would have no effect. Remove it.")
    if task.group_by and not isinstance(task.for_each, DataFile):
        raise BadInput(f'{where}: "group_by" groups the rows of a file. Add for_each = {{ file = "rows.json" }}.')
    if (schema := task.output_schema) is not None:
        named = isinstance(schema, str) and not schema.lstrip().startswith("{")
        given = read_text(find_file(str(schema), Written(task, where, folders))) if named else schema
        task = replace(task, output_schema=read_schema(given, f'{where}: "output_schema"'))
    return Written(task, where, folders)


def default_id(objective: str) -> str:
    """Made from the content, so that a task has the same id in every run."""
    words = "-".join(re.findall(r"[^\W_]+", objective.lower())[:3])[:24].rstrip("-")
    return f"{words or 'task'}-{hashlib.sha256(encodable(objective).encode()).hexdigest()[:4]}"


def unused(wanted: str, taken: Container[str], tried: int = 1) -> str:
    """The numbers up to `tried` are known to be taken."""
    name, number = wanted, tried
    while name in taken:
        number += 1
        name = f"{wanted[:240]}-{number}"
    return name
