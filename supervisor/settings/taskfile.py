"""The task file: settings at the top, then `[[task]]` tables."""

import hashlib
import os
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.load import from_table
from ramet.supervisor.settings.schema import Settings, TaskTable
from ramet.supervisor.settings.tomlfile import read_toml
from ramet.supervisor.settings.values import convert
from ramet.supervisor.text import did_you_mean, encodable, listing, one_line

_EXAMPLE = 'Start each task with a [[task]] line, then prompt = "..." or command = "...".'


@dataclass(frozen=True)
class Written:
    """A task as the user wrote it, before `for_each` is expanded."""

    table: TaskTable
    where: str


@dataclass(frozen=True)
class TaskFile:
    path: Path
    settings: Mapping[str, Any]
    tasks: tuple[Written, ...]


def locate(name: Path, root: Path) -> Path:
    """A file, or else the saved workflow of that name."""
    if len(name.parts) != 1 or (os.path.exists(name) and not os.path.isdir(name)):
        return name
    saved = {path.stem: path for path in sorted(root.glob(".ramet/workflows/*.toml"))}
    stem = name.name.removesuffix(".toml")
    if saved and stem not in saved:
        hint = did_you_mean(stem, saved) or f" The workflows are: {listing(list(saved), 20)}."
        raise BadInput(f"{name}: No such file, and no such workflow in .ramet/workflows.{hint}")
    return saved.get(stem, name)


def read_task_file(path: Path) -> TaskFile:
    document = read_toml(path)
    tables = document.pop("task", None)
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f"{path}: found no [[task]] tables. {_EXAMPLE}")
    settings = from_table(document, str(path))
    labels = (
        f'"{one_line(table["id"])}"' if isinstance(table.get("id"), str) else number
        for number, table in enumerate(tables, 1)
    )
    return TaskFile(
        path,
        settings,
        tuple(parse_task(table, f"{path}: task {label}") for table, label in zip(tables, labels, strict=True)),
    )


def parse_task(table: Mapping[str, object], where: str) -> Written:
    for key in table:
        if key in Settings.__struct_fields__ and key not in TaskTable.__struct_fields__:
            raise BadInput(f'{where}: "{key}" is a setting of the whole file. Move it above the first [[task]].')
    if isinstance(table.get("needs"), str):
        table = {**table, "needs": [table["needs"]]}
    task = TaskTable(**{"id": "", **convert(table, TaskTable, where)})
    if bool(task.prompt) == bool(task.command):
        has = 'both "prompt" and "command"' if task.prompt else 'neither "prompt" nor "command"'
        raise BadInput(f"{where} has {has}. Give it exactly one.")
    if task.command and (task.model or task.agent or isinstance(task.race, tuple)):
        raise BadInput(f"{where} runs a command, so naming an agent or a model would have no effect. Remove it.")
    return Written(task, where)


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
