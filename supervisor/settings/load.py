"""Layering the sources of settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.settings.tomlfile import read_toml
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.settings.values import convert, convert_value
from ramet.supervisor.text import did_you_mean
from ramet.supervisor.textfile import read_text

_KINDS = {field.name: field.type for field in msgspec.structs.fields(Settings)}
# These add up over all sources, so that a stronger one cannot take away a weaker one's guard.
_CUMULATIVE = ("rules", "hooks", "hidden", "protected", "restrict")
_BY_NAME = ("mcp_servers", "agents", "models")


def repository_file(root: Path) -> Path:
    return root / ".ramet" / "config.toml"


def load_settings(
    root: Path | None,
    flags: Mapping[str, object],
    from_task_file: Mapping[str, Any] = {},
    checked_in: Path | None = None,
    tasks: Sequence[TaskSpec] = (),
) -> Settings:
    """`root` is the user's checkout, and `checked_in` the task file if it came with that. A flag not given is None."""
    given = from_flags({name: value for name, value in flags.items() if name != "trust_repo"})
    own, variables = from_file(user_file()), _from_variables()
    theirs = from_file(repository_file(root)) if root else {}
    if root and not flags.get("trust_repo"):
        mine = _layered(own, variables, given)
        trust.require(root, repository_file(root), theirs, trust.powers(_in_force(theirs, variables, given), mine))
        if checked_in:
            mine = _layered(own, theirs, variables, given)
            trust.require(root, checked_in, from_task_file, trust.powers(_in_force(from_task_file, given), mine, tasks))
    return _layered(own, theirs, variables, from_task_file, given)


def _in_force(values: Mapping[str, Any], *stronger: Mapping[str, Any]) -> dict[str, Any]:
    overridden = {name for source in stronger for name in source} - {*_CUMULATIVE, *_BY_NAME}
    return {name: value for name, value in values.items() if name not in overridden}


def _layered(*sources: Mapping[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for source in sources:
        for name, value in source.items():
            if name in values and name in _CUMULATIVE:
                value = values[name] + value
            values[name] = values.get(name, {}) | value if name in _BY_NAME else value
    return Settings(**values)


def from_table(table: Mapping[str, object], where: str) -> dict[str, Any]:
    if "no_sandbox" in table:
        raise BadInput(f'{where}: no file may turn the sandbox off. Remove "no_sandbox", and pass --no-sandbox.')
    if isinstance(table.get("restrict"), dict):
        table = {**table, "restrict": [table["restrict"]]}
    return convert(table, Settings, where)


def from_flags(flags: Mapping[str, object]) -> dict[str, Any]:
    """An empty flag, such as `--check ""`, restores the default."""
    if unknown := next((name for name in flags if name not in _KINDS), None):
        raise BadInput(f'There is no setting "{unknown}".{did_you_mean(unknown, _KINDS)}')
    return {
        name: getattr(Settings(), name)
        if value == ""
        else convert_value(value, _KINDS[name], f"--{name.replace('_', '-')}")
        for name, value in flags.items()
        if value is not None
    }


def from_file(path: Path) -> dict[str, Any]:
    return from_table(read_toml(path), str(path)) if os.path.exists(path) else {}


def _from_variables() -> dict[str, Any]:
    return {
        name: convert_value(value, kind, variable)
        for name, kind in _KINDS.items()
        if name != "no_sandbox" and (value := os.environ.get(variable := f"RAMET_{name.upper()}"))
    }


def with_current_restrictions(settings: Settings, root: Path) -> Settings:
    """A stored session keeps its settings, but is also held to what has been forbidden since."""
    files = (
        path for path in (user_file(), repository_file(root)) if os.path.isfile(path) and "restrict" in read_text(path)
    )
    rules = (rule for path in files for rule in from_file(path).get("restrict", ()))
    return msgspec.structs.replace(settings, restrict=tuple(dict.fromkeys([*settings.restrict, *rules])))
