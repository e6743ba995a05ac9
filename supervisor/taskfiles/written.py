"""One task as the user wrote it, in a file or to `spawn`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import DataFile, Settings, TaskTable
from ramet.supervisor.settings.values import convert
from ramet.supervisor.taskfiles.answers import read_schema
from ramet.supervisor.text import did_you_mean, one_line
from ramet.supervisor.textfile import read_text

KEYS = [name for name in TaskTable.__struct_fields__ if name != "item"]


@dataclass(frozen=True)
class Written:
    """A task as the user wrote it, before `for_each` is expanded."""

    table: TaskTable
    where: str
    folders: tuple[Path, ...] = ()  # in which the files that it names are looked for
    schema_file: Path | None = None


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
        if key in Settings.__struct_fields__ and key not in KEYS:
            raise BadInput(f'{where}: "{key}" is a setting of the whole file. Move it above the first [[task]].')
        if key not in KEYS:
            hint = did_you_mean(key, KEYS) or f" The keys are: {', '.join(KEYS)}."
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
    if (schema := task.output_schema) is None:
        return Written(task, where, folders)
    named = isinstance(schema, str) and not schema.lstrip().startswith("{")
    file = find_file(str(schema), Written(task, where, folders)) if named else None
    checked = read_schema(read_text(file) if file else schema, f'{where}: "output_schema"')
    return Written(replace(task, output_schema=checked), where, folders, file)
