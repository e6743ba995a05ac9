"""Layering the sources of settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.tomlfile import read_toml
from ramet.supervisor.settings.values import convert, convert_value

_KINDS = {field.name: field.type for field in msgspec.structs.fields(Settings)}


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "ramet", "config.toml")


def load_settings(root: Path | None, flags: Mapping[str, object], from_task_file: Mapping[str, Any] = {}) -> Settings:
    """`root` is the user's checkout. A flag that was not given is None."""
    return Settings(
        **{
            **_from_file(user_file()),
            **(_from_repository(root / ".ramet" / "config.toml") if root else {}),
            **_from_variables(),
            **from_task_file,
            **from_flags(flags),
        }
    )


def from_flags(flags: Mapping[str, object]) -> dict[str, Any]:
    """An empty flag, such as `--check ""`, restores the default."""
    return {
        name: getattr(Settings(), name)
        if value == ""
        else convert_value(value, _KINDS[name], f"--{name.replace('_', '-')}")
        for name, value in flags.items()
        if value is not None
    }


def _from_file(path: Path) -> dict[str, Any]:
    return convert(read_toml(path), Settings, str(path)) if os.path.exists(path) else {}


def _from_repository(path: Path) -> dict[str, Any]:
    values = _from_file(path)
    if "base_url" in values:
        raise BadInput(
            f'{path}: a repository may not set "base_url", which decides where your key and code are sent. '
            f"Move it to {user_file()}, or pass --base-url."
        )
    return values


def _from_variables() -> dict[str, Any]:
    return {
        name: convert_value(value, kind, variable)
        for name, kind in _KINDS.items()
        if (value := os.environ.get(variable := f"RAMET_{name.upper()}"))
    }
