"""Parsing manifests. They are a child's text, so nothing here raises an error, and any value may have any type."""

import codecs
import json
from collections.abc import Callable, Iterable
from typing import Any

from ramet.supervisor.settings.toml_keys import load_toml

Table = dict[str, Any]

_MAX_DEPTH = 40
_MAX_VALUES = 1_000_000


def decode(content: bytes) -> str:
    """Return the text of a file, however it was saved. PowerShell's `>` writes UTF-16."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")


def parse_json(text: str) -> Table | None:
    return _parse(json.loads, text)


def parse_toml(text: str) -> Table | None:
    return _parse(load_toml, text)


def parse_yaml(text: str) -> Table | None:
    """Return a YAML document, in which every scalar is a string."""
    # PyYAML is imported late, so that a project without such a file does not wait for it.
    import yaml

    try:
        # This loader makes only text, lists and tables, whatever the tags say.
        return _parse(lambda source: yaml.load(source, yaml.BaseLoader) or {}, text)
    except yaml.YAMLError:
        return None


def at(value: object, *keys: str) -> Any:
    """Return what nested tables hold under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *keys: str) -> Table:
    """Return the table under these keys, or an empty one."""
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def items(value: object, *keys: str) -> list[Any]:
    """Return the list under these keys. A single value counts as a list of one."""
    found = at(value, *keys)
    if found is None:
        return []
    return found if isinstance(found, list) else [found]


def strings(value: object, *keys: str) -> list[str]:
    """Return the strings among `items`."""
    return [item for item in items(value, *keys) if isinstance(item, str)]


def string(value: object, *keys: str) -> str:
    """Return the string under these keys, or an empty one."""
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def pick(source: Table, keys: Iterable[str]) -> Table:
    """Return those of a table's entries that have these keys, and are not empty."""
    return {key: source[key] for key in keys if source.get(key) not in (None, {}, [])}


def _parse(load: Callable[[str], object], text: str) -> Table | None:
    try:
        document = load(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) and _is_modest(document) else None


def _is_modest(document: Table) -> bool:
    """Return whether a document can be walked safely. With YAML's aliases, a short text can make a vast one."""
    level: list[object] = [document]
    count = 0
    for _ in range(_MAX_DEPTH):
        below: list[object] = []
        for value in level:
            if isinstance(value, dict):
                below += value.values()
            elif isinstance(value, list):
                below += value
            if count + len(below) > _MAX_VALUES:
                return False
        count += len(below)
        level = below
    return not level
