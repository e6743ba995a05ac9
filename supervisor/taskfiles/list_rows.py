"""Rows of a plain list: one to a line, or one to a bullet as in Markdown."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from ramet.supervisor.taskfiles.rows import MAX_ROWS, Row

_BULLET = re.compile(r"([-*+\u2022]|\d+[.)])\s+(\[ \]\s+)?")
_TICKED = re.compile(r"\[[xX]\]\s")
_COMMENT = re.compile(r"\s*#+(\s|$)")


def list_rows(text: str) -> Iterator[Row]:
    """Yield each line that is not a comment.

    In a bulleted list, an indented line continues its item, and an item that is ticked is left out.
    """
    lines = list(islice(_lines(text), MAX_ROWS + 1))
    if not _is_bulleted(lines):
        yield from (Row(line.value.strip(), line.line) for line in lines)
        return
    starts = [index for index, line in enumerate(lines) if _BULLET.match(line.value)]
    for start, end in pairwise([*starts, len(lines)]):
        written = "\n".join(line.value for line in lines[start:end])
        item = _BULLET.sub("", written, count=1)
        if not _TICKED.match(item):
            yield Row(item, lines[start].line)


def _lines(text: str) -> Iterator[Row]:
    for number, found in enumerate(re.finditer(r"(?m)^.*$", text), 1):
        line = found[0].rstrip()
        if line and not _COMMENT.match(line):
            yield Row(line, number)


def _is_bulleted(lines: list[Row]) -> bool:
    """Return whether the first line has a bullet, and every other line has one or is indented."""
    if not lines or not _BULLET.match(lines[0].value):
        return False
    return all(_BULLET.match(line.value) or line.value[0].isspace() for line in lines)
