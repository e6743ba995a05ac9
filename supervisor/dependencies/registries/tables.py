"""Reading the user's files of settings, in which any value may be missing or of the wrong type."""

from pathlib import Path
from typing import Any

from ramet.supervisor.dependencies.documents import Table, parse_toml, parse_yaml, table
from ramet.supervisor.dependencies.user_files import text_of


def read_toml(path: Path) -> Table:
    """Return the table in a TOML file."""
    return parse_toml(text_of(path)) or {}


def read_yaml(path: Path) -> Table:
    """Return the table in a YAML file. As in Yarn, each plain value is a string."""
    text = text_of(path)
    if not text:
        return {}
    return parse_yaml(text) or {}


def read_assignments(path: Path) -> dict[str, str]:
    """Return the `NAME=value` lines of a file."""
    lines = [line.partition("=") for line in text_of(path).splitlines()]
    return {name.strip(): value.strip() for name, equals, value in lines if equals}


def tables_in(value: Any) -> list[Table]:
    """Return the tables in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_at(source: Table, key: str) -> str:
    """Return a string or a boolean as a variable would hold it, and nothing for any other value."""
    value = source.get(key)
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else ""


def merged(*tables: Table) -> Table:
    """Return the tables as one. A later value replaces an earlier one, but inner tables are merged."""
    result: Table = {}
    for source in tables:
        for key, value in source.items():
            result[key] = merged(table(result, key), value) if isinstance(value, dict) else value
    return result


def from_the_top(checkout: Path) -> list[Path]:
    """Return the folders in which Yarn and Cargo look for settings, from the root down to the project's."""
    return [*reversed(checkout.parents), checkout]
