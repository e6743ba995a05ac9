"""Reading the sources of settings: flags, variables, the user's file and the repository's."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.catalog import SETTINGS
from ramet.supervisor.settings.merging import Sources, in_force, merge
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.settings.tomlfile import read_toml
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.settings.values import convert, convert_value
from ramet.supervisor.text import did_you_mean
from ramet.supervisor.textfile import read_text


def repository_file(root: Path) -> Path:
    return root / ".ramet" / "config.toml"


def load_settings(
    root: Path | None,
    flags: Mapping[str, object],
    from_task_file: Mapping[str, Any] = {},
    checked_in: Path | None = None,
    tasks: Sequence[TaskSpec] = (),
) -> Settings:
    """Return the settings from all sources. Raise BadInput if a file of the repository lacks the trust that it needs.

    `root` is the user's checkout, and `checked_in` is the task file if it came with that. A flag that was not given
    is None.
    """
    sources = Sources(
        flags=from_flags({name: value for name, value in flags.items() if name != "trust_repo"}),
        user=from_file(user_file()),
        variables=_from_variables(),
        repository=from_file(repository_file(root)) if root else {},
        task_file=from_task_file,
    )
    if root and not flags.get("trust_repo"):
        _require_trusted_config(root, sources)
        if checked_in:
            _require_trusted_task_file(root, checked_in, sources, tasks)
    return merge(sources)


def _require_trusted_config(root: Path, sources: Sources) -> None:
    own = merge(replace(sources, repository={}, task_file={}))
    values = in_force(sources.repository, sources.variables, sources.flags)
    trust.require(root, repository_file(root), sources.repository, trust.needing_trust(values, own))


def _require_trusted_task_file(root: Path, path: Path, sources: Sources, tasks: Sequence[TaskSpec]) -> None:
    own = merge(replace(sources, task_file={}))
    values = in_force(sources.task_file, sources.flags)
    trust.require(root, path, sources.task_file, trust.needing_trust(values, own, tasks))


def from_table(table: Mapping[str, object], where: str) -> dict[str, Any]:
    """Return the checked values of a table in a file. `where` names the file in errors."""
    for name in table:
        entry = SETTINGS.get(name)
        if entry and entry.declared.only_a_flag_may:
            raise BadInput(
                f'{where}: no file may {entry.declared.only_a_flag_may}. Remove "{name}", and pass {entry.flag}.'
            )
    return convert(table, Settings, where)


def from_flags(flags: Mapping[str, object]) -> dict[str, Any]:
    """Return the checked values of the flags given. An empty flag, such as `--check ""`, restores the default."""
    for name in flags:
        if name not in SETTINGS:
            raise BadInput(f'There is no setting "{name}".{did_you_mean(name, SETTINGS)}')
    values = {}
    for name, value in flags.items():
        entry = SETTINGS[name]
        if value == "":
            values[name] = entry.default
        elif value is not None:
            values[name] = convert_value(value, entry.kind, entry.flag)
    return values


def from_file(path: Path) -> dict[str, Any]:
    """Return the checked values of a TOML file, or none if it does not exist."""
    if not os.path.exists(path):
        return {}
    return from_table(read_toml(path), str(path))


def _from_variables() -> dict[str, Any]:
    values = {}
    for entry in SETTINGS.values():
        if entry.variable and (text := os.environ.get(entry.variable)):
            values[entry.name] = convert_value(text, entry.kind, entry.variable)
    return values


def current_notify(stored: Settings, root: Path) -> str:
    """Return `notify` for an interface that opens now. It need not be in the terminal that began the session."""
    if text := os.environ.get("RAMET_NOTIFY"):
        return str(convert_value(text, SETTINGS["notify"].kind, "RAMET_NOTIFY"))
    try:
        given = from_file(user_file()) | from_file(repository_file(root))
    except BadInput:
        # A mistake in a file must not keep the user from a running session. Starting a session reports it.
        return stored.notify
    return str(given.get("notify", stored.notify))


def with_current_restrictions(settings: Settings, root: Path) -> Settings:
    """Return a stored session's settings, with whatever the user or the repository has forbidden since."""
    restrictions = list(settings.restrict)
    for path in (user_file(), repository_file(root)):
        # A mistake in a file that restricts nothing must not keep a session from resuming.
        if os.path.isfile(path) and "restrict" in read_text(path):
            restrictions += from_file(path).get("restrict", ())
    return msgspec.structs.replace(settings, restrict=tuple(dict.fromkeys(restrictions)))
