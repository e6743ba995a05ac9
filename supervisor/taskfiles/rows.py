"""Rows of JSON, JSON Lines, CSV and plain lists, as people save them, each with the line on which it stands."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.textfile import MAX_BYTES

MAX_ROWS = 250_000
MAX_DEPTH = 64
TABLES = (".csv", ".tsv", ".tab", ".psv")
JSON = (".json", ".jsonl", ".ndjson")
_SEPARATORS = ",;\t|"
_SPACE = re.compile(r"\s*")
_VALUE = re.compile(r"^\S*(/|\w\.\w)\S*$|^\d+$")  # a path, a dotted name or a number
_BULLET = re.compile(r"([-*+\u2022]|\d+[.)])\s+(\[ \]\s+)?")


class Row(NamedTuple):
    value: Any
    line: int
    span: tuple[int, int] = (0, 0)  # in the file's text


def place(path: Path, line: int) -> str:
    return f"line {line} of {path}"


def folded(name: str) -> str:
    """A column's name, whatever its case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def bounded(rows: Iterable[Row], path: Path) -> list[Row]:
    found = list(islice(rows, MAX_ROWS + 1))
    if len(found) > MAX_ROWS:
        raise BadInput(f"{path}: it has more than {MAX_ROWS:,} rows, which is the limit. Split it.")
    return found


def is_json(text: str, path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in JSON or (suffix not in TABLES and bool(re.match(r'\s*(\{\s*"|\[\s*[{"\]])', text)))


def json_values(text: str, path: Path, start: int = 0, *, one: bool = False) -> Iterator[Row]:
    """The items of an array, or else values that follow one another: a line each, or as `jq` prints them."""
    at = _skip(text, start)
    if text.startswith("[", at) and (
        one or path.suffix.lower() not in JSON[1:] or text[at:].rstrip().count("\n[") == 0
    ):
        yield from _items(text, path, at, one)
        return
    line = text.count("\n", 0, at) + 1
    while at < len(text):
        value, end = _value(text, path, at)
        yield Row(value, line, (at, end))
        following = _skip(text, end)
        line, at = line + text.count("\n", at, following), following


def _items(text: str, path: Path, opening: int, one: bool) -> Iterator[Row]:
    at = _skip(text, opening + 1)
    line = text.count("\n", 0, at) + 1
    while not text.startswith("]", at):
        value, end = _value(text, path, at)
        yield Row(value, line, (at, end))
        following = _skip(text, end)
        if not text.startswith((",", "]"), following):
            raise _not_json(text, path, following, "a comma or a closing bracket is missing")
        following = _skip(text, following + text.startswith(",", following))
        line, at = line + text.count("\n", at, following), following
    if not one and (rest := _skip(text, at + 1)) < len(text):
        raise _not_json(text, path, rest, "there is more after the array")


def _skip(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at


def _value(text: str, path: Path, at: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, at)
        if text.count("[", at, end) + text.count("{", at, end) > MAX_DEPTH and depth(value) > MAX_DEPTH:
            raise RecursionError
    except json.JSONDecodeError as error:
        raise _not_json(text, path, error.pos, error.msg.lower()) from None
    except ValueError as error:
        raise _not_json(text, path, at, one_line(str(error))) from None
    except RecursionError:
        where = place(path, text.count("\n", 0, at) + 1)
        raise BadInput(f"{where}: it is nested more than {MAX_DEPTH} deep, which is the limit.") from None
    return value, end


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs):
        raise ValueError(f'the key "{Counter(key for key, _ in pairs).most_common(1)[0][0]}" is given twice')
    return made


def _number(text: str) -> float | None:
    return number if abs(number := float(text)) < float("inf") else None


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_number, parse_float=_number, strict=False)


def depth(value: object) -> int:
    deepest, level = 0, [value]
    while level := [one for one in level if isinstance(one, dict | list)]:
        deepest += 1
        level = [inner for one in level for inner in (one.values() if isinstance(one, dict) else one)]
    return deepest


def _not_json(text: str, path: Path, at: int, complaint: str) -> BadInput:
    hints = {"```": " Remove the Markdown fence.", "//": " JSON has no comments.", "#": " JSON has no comments."}
    hint = next((hint for start, hint in hints.items() if text.startswith(start, at)), "")
    hint = hint or " JSON needs straight double quotes." * text.startswith(("'", "\u201c"), at)
    return BadInput(f"{place(path, text.count(chr(10), 0, at) + 1)}: not valid JSON: {complaint}.{hint}")


def csv_rows(text: str, path: Path, wanted: Collection[str], *, whole: bool = False) -> Iterator[Row]:
    """`wanted` are columns that the header should have, by which it and the separator are told.

    A row that must be `whole` may not stop before one of them, as a line of totals does.
    """
    csv.field_size_limit(MAX_BYTES)
    known = {folded(name) for name in wanted}
    separator, header_line = _layout(text, path, known)
    header, least, empty = list[str](), 0, True
    for line, cells in _records(text, path, separator, strict=True):
        if line == header_line:
            header = [cell.strip() for cell in cells]
            if twice := [name for name, times in Counter(map(folded, filter(None, header))).items() if times > 1]:
                raise BadInput(f'{place(path, line)}: two columns are called "{one_line(twice[0])}". Rename one.')
            if not known and (value := next(filter(_VALUE.search, header), None)):
                raise BadInput(
                    f'{place(path, line)}: "{one_line(value)}" looks like a value, and a table starts with a header. '
                    "Add one, or name a column in the task: {item.NAME}."
                )
            if whole:
                least = max([min(len(header), 2), *(n for n, name in enumerate(header, 1) if folded(name) in known)])
        elif header and [cell.strip() for cell in cells] != header:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise BadInput(
                    f"{place(path, line)}: it has {len(cells)} cells, and the header on line {header_line} has "
                    f'{len(header)}. Put "quotes" around a cell that holds {separator!r}.'
                )
            if len(cells) < least:
                raise BadInput(
                    f"{place(path, line)}: it has {len(cells)} of the header's {len(header)} cells. Complete "
                    "or remove it."
                )
            empty = False
            yield Row({name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}, line)
    if empty and header and known and not known & {*map(folded, header)}:
        raise BadInput(
            f"{place(path, header_line)}: this must be a header, with columns such as {listing(list(wanted), 3)}."
        )


def _layout(text: str, path: Path, wanted: set[str]) -> tuple[str, int]:
    stated = re.match(r'(?i)"?sep=(.)"?\s*\n', text)
    usual = "\t" if path.suffix.lower() in (".tsv", ".tab") else ","
    first = islice(_records(text, path, usual, strict=False), bool(stated), 2)
    best = ((-1, False, 0), usual, next((line for line, _ in first), 0))
    for separator in [stated[1]] if stated else dict.fromkeys([usual, *_SEPARATORS]):
        top = list(islice(_records(text, path, separator, strict=False), bool(stated), 50))
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
        matches = [len(wanted & {*map(folded, cells)}) for _, cells in top]
        # A title has one cell, and so has a comment.
        titled = (
            n for n, cells in enumerate(filled) if (cells > 1 or max(filled) == 1) and not top[n][1][0].startswith("# ")
        )
        for at in [matches.index(max(matches))] if any(matches) else list(titled)[:1]:
            width = len(top[at][1])
            even = width > 1 and all(len(cells) == width for _, cells in top[at:])
            # Otherwise the supposed title is the header, and the separator is in a cell.
            if matches[at] or not at or (even and len(top) > at + 1):
                best = max(best, ((matches[at], even, width), separator, top[at][0]), key=lambda found: found[0])
    return best[1], best[2]


def _records(text: str, path: Path, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Those that are not blank."""
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f'{place(path, line)}: not valid CSV: {error}. Inside "quotes", write a quote twice.') from None


def list_rows(text: str) -> Iterator[Row]:
    """A line each, unless it is a comment. In a bulleted list, an indented line goes on, and a ticked item is done."""
    numbered = (Row(found[0].rstrip(), number) for number, found in enumerate(re.finditer(r"(?m)^.*$", text), 1))
    rows = list(
        islice((row for row in numbered if row.value and not re.match(r"\s*#+(\s|$)", row.value)), MAX_ROWS + 1)
    )
    bullets = [bool(_BULLET.match(row.value)) for row in rows]
    if not all(
        bullet or (number and row.value[0].isspace())
        for number, (row, bullet) in enumerate(zip(rows, bullets, strict=True))
    ):
        yield from (row._replace(value=row.value.strip()) for row in rows)
        return
    for start, end in pairwise([*(number for number, bullet in enumerate(bullets) if bullet), len(rows)]):
        item = _BULLET.sub("", "\n".join(row.value for row in rows[start:end]), 1)
        if not re.match(r"\[[xX]\]\s", item):
            yield Row(item, rows[start].line)
