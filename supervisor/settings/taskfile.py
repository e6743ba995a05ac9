"""The task file: settings at the top, then `[[task]]` tables."""

import hashlib
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.settings.tomlfile import read_toml
from ramet.supervisor.settings.values import convert
from ramet.supervisor.text import encodable, one_line

_EXAMPLE = 'Start each task with a [[task]] line, then prompt = "..." or command = "...".'


@dataclass(frozen=True)
class TaskFile:
    settings: Mapping[str, Any]
    tasks: tuple[TaskSpec, ...]


def read_task_file(path: Path) -> TaskFile:
    document = read_toml(path)
    tables = document.pop("task", None)
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f"{path}: found no [[task]] tables. {_EXAMPLE}")
    settings = convert(document, Settings, str(path))
    tasks: dict[str, TaskSpec] = {}
    for number, table in enumerate(tables, 1):
        label = f'"{one_line(table["id"])}"' if isinstance(table.get("id"), str) else number
        task = parse_task(table, f"{path}: task {label}", tasks)
        tasks[task.id] = task
    return TaskFile(settings, tuple(tasks.values()))


def parse_task(table: Mapping[str, object], where: str, taken: Container[str]) -> TaskSpec:
    for key in table:
        if key in Settings.__struct_fields__ and key not in TaskSpec.__struct_fields__:
            raise BadInput(f'{where}: "{key}" is a setting of the whole file. Move it above the first [[task]].')
    values = convert(table, TaskSpec, where)
    if ("prompt" in values) == ("command" in values):
        has = 'both "prompt" and "command"' if "prompt" in values else 'neither "prompt" nor "command"'
        raise BadInput(f"{where} has {has}. Give it exactly one.")
    if "command" in values and "model" in values:
        raise BadInput(f'{where} runs a command, so "model" would have no effect. Remove it.')
    if "id" not in values:
        values["id"] = unused(default_id(values.get("prompt") or values["command"]), taken)
    elif values["id"] in taken:
        raise BadInput(f"{where}: another task has this id. Give each its own.")
    return TaskSpec(**values)


def default_id(objective: str) -> str:
    """Made from the content, so that a task has the same id in every run."""
    words = "-".join(re.findall(r"[^\W_]+", objective.lower())[:3])[:24].rstrip("-")
    return f"{words or 'task'}-{hashlib.sha256(encodable(objective).encode()).hexdigest()[:4]}"


def unused(wanted: str, taken: Container[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted[:240]}-{number}"
    return name
