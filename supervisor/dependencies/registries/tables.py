"""Reading the user's files of settings, in which any value may be missing or of the wrong type."""

import tomllib
from pathlib import Path
from typing import Any

from ramet.supervisor.dependencies.user_files import text_of

Table = dict[str, Any]


def read_toml(path: Path) -> Table:
    """Return the table in a TOML file."""
    try:
        return tomllib.loads(text_of(path))
    except (ValueError, RecursionError):
        return {}


def read_yaml(path: Path) -> Table:
    """Return the table in a YAML file. As in Yarn, each plain value is a string."""
    text = text_of(path)
    if not text:
        return {}
    # PyYAML is imported late, so that a project without such a file does not wait for it.
    import yaml

    try:
        return table_at(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return {}


def read_assignments(path: Path) -> dict[str, str]:
    """Return the `NAME=value` lines of a file."""
    lines = [line.partition("=") for line in text_of(path).splitlines()]
    return {name.strip(): value.strip() for name, equals, value in lines if equals}


def table_at(value: Any, *keys: str) -> Table:
    """Return the table to which the keys lead, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables_in(value: Any) -> list[Table]:
    """Return the tables in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_at(table: Table, key: str) -> str:
    """Return a string or a boolean as a variable would hold it, and nothing for any other value."""
    value = table.get(key)
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else ""


def merged(*tables: Table) -> Table:
    """Return the tables as one. A later value replaces an earlier one, but inner tables are merged."""
    result: Table = {}
    for table in tables:
        for key, value in table.items():
            result[key] = merged(table_at(result, key), value) if isinstance(value, dict) else value
    return result


def from_the_top(checkout: Path) -> list[Path]:
    """Return the folders in which Yarn and Cargo look for settings, from the root down to the project's."""
    return [*reversed(checkout.parents), checkout]
