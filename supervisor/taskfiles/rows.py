"""What the readers of all formats share: a row with its place in the file, and the limits on rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ramet.supervisor.errors import BadInput

T = TypeVar("T")

MAX_ROWS = 250_000
MAX_DEPTH = 64
# These are the suffixes of each format's files.
TABLES = (".csv", ".tsv", ".tab", ".psv")
JSON_LINES = (".jsonl", ".ndjson")
JSON = (".json", *JSON_LINES)


class Row(NamedTuple):
    """One value of a file, and where it stands."""

    value: Any
    line: int  # This is 0 if the line is not known.
    span: tuple[int, int] = (0, 0)  # These are its start and its end in the file's text.
    label: str = ""  # A row of a report has this name in every run of the tool, whichever fields a task uses.


class Cells(list[Any]):
    """The values that a row has under one name: in columns that repeat it, or in the entries of an array."""


class Contents(NamedTuple):
    """The rows of a file, and what the user should be told about them."""

    rows: list[Row]
    notices: Sequence[str] = ()


def place(path: Path, line: int) -> str:
    """Return the words with which an error names a line of a file, or just the file if the line is not known."""
    return f"line {line} of {path}" if line else str(path)


def line_at(text: str, position: int) -> int:
    """Return the number of the line that holds a position of the text."""
    return text.count("\n", 0, position) + 1


def folded(name: str) -> str:
    """Return a column's name in a form that is the same whatever its case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def bounded(rows: Iterable[T], path: Path) -> list[T]:
    """Return the rows as a list. Raise BadInput as soon as there are more than the limit."""
    found = list(islice(rows, MAX_ROWS + 1))
    if len(found) > MAX_ROWS:
        raise too_many(path)
    return found


def too_many(path: Path) -> BadInput:
    return BadInput(f"{path}: it has more than {MAX_ROWS:,} rows, which is the limit. Split it.")


def depth(value: object) -> int:
    """Return how deeply lists and dictionaries are nested. It does not recurse, so any depth is safe."""
    levels = 0
    values = [value]
    while containers := [one for one in values if isinstance(one, dict | list)]:
        levels += 1
        values = []
        for container in containers:
            values += container.values() if isinstance(container, dict) else container
    return levels
