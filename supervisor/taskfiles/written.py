"""One task as the user wrote it, in a file or to `spawn`."""

import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.message_template import require_usable_template
from ramet.supervisor.settings.schema import DataFile, Settings, TaskTable
from ramet.supervisor.settings.values import BadKey, convert, under_key, unknown_key
from ramet.supervisor.taskfiles.answers import read_schema
from ramet.supervisor.taskfiles.paths import check_paths
from ramet.supervisor.text import one_line
from ramet.supervisor.textfile import MAX_BYTES, read_text

# The user may write these keys in a task. Ramet fills in "item".
KEYS = [name for name in TaskTable.__struct_fields__ if name != "item"]
_MAX_MATCHES = 10_000


class WrittenTask(Struct, frozen=True):
    """A task as the user wrote it, before `for_each` is expanded."""

    table: TaskTable
    where: str  # Errors name the task with these words.
    folders: tuple[Path, ...] = ()  # The files that it names are looked for in these.
    schema_file: Path | None = None


def find_file(name: str, task: WrittenTask) -> Path:
    """Return the file that a task names, from the first of its folders that has it."""
    places = _places(name, task)
    path = next((place for place in places if os.path.exists(place)), None)
    if path is None:
        raise BadInput(f'{task.where}: there is no file "{one_line(name)}". Looked for: {", ".join(map(str, places))}')
    _require_readable([path], name, task)
    return path


def find_files(name: str, task: WrittenTask) -> list[Path]:
    """Return the file of this name, or else those that match it as a pattern in the first folder that has any."""
    if "*" not in name or any(os.path.exists(place) for place in _places(name, task)):
        return [find_file(name, task)]
    where = f'{task.where}: the pattern "{one_line(name)}"'
    # A task file may come with a repository, and so must not search the rest of the machine.
    if name.startswith(("/", "~")) or ".." in name.split("/"):
        raise BadInput(f"{where} may not lead to other folders. Write it from the repository's root.")
    for folder in task.folders:
        if found := _matching_files(name, folder, where):
            _require_readable(found, name, task)
            return found
    raise BadInput(f"{where} matches no file. Looked in: {', '.join(map(str, dict.fromkeys(task.folders)))}")


def _matching_files(pattern: str, folder: Path, where: str) -> list[Path]:
    """Return the files that match, in order. Those that a link leads to outside the folder are left out."""
    if any("**" in part and part != "**" for part in pattern.split("/")):
        raise BadInput(f"{where} has ** within a name. Write it between slashes, as in build/**/*.xml.")
    top = folder.resolve()
    matches = (path for path in folder.glob(pattern) if os.path.isfile(path) and path.resolve().is_relative_to(top))
    found = sorted(islice(matches, _MAX_MATCHES + 1))
    if len(found) > _MAX_MATCHES or sum(path.stat().st_size for path in found) > MAX_BYTES:
        limits = f"{_MAX_MATCHES:,} files or {MAX_BYTES >> 20} MiB"
        raise BadInput(f"{where} matches more than {limits}, which is the limit. Narrow it.")
    return found


def _places(name: str, task: WrittenTask) -> list[Path]:
    if not task.folders or "\0" in name:
        raise BadInput(f'{task.where} cannot name the file "{one_line(name)}". Only a task file of yours can name one.')
    return list(dict.fromkeys(folder / os.path.expanduser(name) for folder in task.folders))


def _require_readable(paths: list[Path], name: str, task: WrittenTask) -> None:
    from ramet.sandbox.aliases import aliases
    from ramet.sandbox.policy import credential_paths, within

    # A task file may come with a repository, and so must not pass the user's secrets on.
    credentials = credential_paths()
    forbidden = (*credentials, *aliases(credentials), Path("/proc"))
    if any(within(path.resolve(), forbidden) or not os.path.isfile(path) for path in paths):
        raise BadInput(f'{task.where}: "{one_line(name)}" holds credentials, or is no regular file. Name another.')


def parse_task(table: Mapping[str, object], where: str, folders: tuple[Path, ...] = ()) -> WrittenTask:
    """Return the checked task that a table describes. Without `folders`, it may name no file."""
    _check_keys(table, where)
    for key in ("needs", "paths", "artifacts"):
        if isinstance(table.get(key), str):
            table = {**table, key: [table[key]]}
    values = convert(table, TaskTable, where)
    values.setdefault("id", "")
    task = WrittenTask(TaskTable(**values), where, folders)
    _check_combination(task.table, where)
    _check_commit_message(task.table, where)
    if "paths" in table and not task.table.paths:
        raise BadKey(f'{where}: "paths" is empty. List what the task may change, or set read_only = true.', "paths")
    if "max_rounds" in table and not task.table.until:
        raise BadKey(f'{where}: "max_rounds" limits the rounds of "until". Add until = "COMMAND".', "max_rounds")
    check_paths(task.table, where)
    if task.table.output_schema is None:
        return task
    return _with_schema(task, task.table.output_schema)


def _check_keys(table: Mapping[str, object], where: str) -> None:
    for key in table:
        if key in KEYS:
            continue
        if key in Settings.__struct_fields__:
            raise BadKey(f'{where}: "{key}" is a setting of the whole file. Move it above the first [[task]].', key)
        raise unknown_key(key, KEYS, where)
    source = table.get("for_each")
    if isinstance(source, dict):
        with under_key("for_each"):
            convert(source, DataFile, f'{where}: "for_each"')


def _check_combination(task: TaskTable, where: str) -> None:
    """Raise BadInput if the task's keys do not go together."""
    if bool(task.prompt) == bool(task.command):
        has = 'both "prompt" and "command"' if task.prompt else 'neither "prompt" nor "command"'
        raise BadInput(f"{where} has {has}. Give it exactly one.")
    if task.command and (task.model or task.agent or isinstance(task.race, tuple)):
        raise BadInput(f"{where} runs a command, so naming an agent or a model would have no effect. Remove it.")
    if task.command and task.effort:
        raise BadKey(f'{where} runs a command, so "effort" would have no effect. Remove it.', "effort")
    if task.command and task.role:
        raise BadKey(f'{where} runs a command, so "role" would have no effect. Remove it.', "role")
    if task.must_change and task.read_only:
        raise BadInput(f'{where} is read_only, so it could never meet "must_change". Remove one of the two.')
    if task.until and task.until.isspace():
        raise BadKey(f'{where}: "until" is blank, so it would always pass. Give a command, or remove it.', "until")
    if task.until and task.read_only:
        raise BadInput(f'{where} is read_only, so no round could make "until" pass. Remove one of the two.')
    if task.artifacts and task.read_only:
        raise BadInput(f'{where} is read_only, so it could write no "artifacts". Remove one of the two.')
    if task.group_by and not isinstance(task.for_each, DataFile):
        raise BadKey(
            f'{where}: "group_by" groups the rows of a file. Add for_each = {{ file = "rows.json" }}.', "group_by"
        )


def _check_commit_message(task: TaskTable, where: str) -> None:
    if task.commit_message is None:
        return
    with under_key("commit_message"):
        require_usable_template(
            task.commit_message,
            f'{where}: "commit_message"',
            has_item=task.for_each is not None,
            has_fields=isinstance(task.for_each, DataFile),
        )


def _with_schema(task: WrittenTask, given: dict[str, Any] | str) -> WrittenTask:
    """Return the task with its `output_schema` as a checked table. It may be given as that, as JSON, or as a file."""
    file = None
    if isinstance(given, str) and not given.lstrip().startswith("{"):
        file = find_file(given, task)
        given = read_text(file)
    with under_key("output_schema"):
        schema = read_schema(given, f'{task.where}: "output_schema"')
    return WrittenTask(replace(task.table, output_schema=schema), task.where, task.folders, schema_file=file)
