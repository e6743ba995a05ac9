"""Rows that GitHub or Jira gave out in pages: arrays of them, or the answers to a search."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ramet.supervisor.taskfiles.rows import Contents, Row, bounded, folded

# The answer to a search has its rows under one of the first keys, beside one of the second.
_KEYS_OF_ROWS = ("items", "issues")
_KEYS_OF_TOTALS = ("total_count", "totalCount", "total")
_KEYS_OF_PAGING = (*_KEYS_OF_TOTALS, "isLast")


def rows_of_pages(found: Sequence[Row], path: Path, wanted: Sequence[str], *, is_wrapper: bool) -> Contents | None:
    """Return the rows in the pages, or None if the values that were `found` are rows themselves.

    `wanted` are the fields that the task names. `is_wrapper` says that the file is one object, and is no row.
    """
    if not found:
        return None
    pages = [row.value for row in found]
    names = {folded(name.partition(".")[0]) for name in wanted}
    if all(isinstance(page, list) for page in pages):
        # A task that names no field, or a position, takes each array for a row.
        if not names or any(name.isdecimal() for name in names):
            return None
        return Contents(bounded((Row(value, line=0) for page in pages for value in page), path))
    if not all(map(_is_search, pages)):
        return None
    if not is_wrapper and not _are_pages(pages[0], names):
        return None
    rows = bounded((Row(value, line=0) for page in pages for value in _entries(page)), path)
    if _is_cut_short(pages, len(rows)):
        return Contents(rows, [f"{path} holds only a part of what the search found. Export the rest too."])
    return Contents(rows)


def _is_search(page: Any) -> bool:
    if not isinstance(page, dict):
        return False
    has_rows = any(isinstance(page.get(key), list) for key in _KEYS_OF_ROWS)
    return has_rows and any(isinstance(page.get(key), int) for key in _KEYS_OF_PAGING)


def _are_pages(first: dict[str, Any], names: set[str]) -> bool:
    """Tell pages from rows that look like them, such as orders with `items` and a `total`."""
    if names:
        return names.isdisjoint(folded(key.partition(".")[0]) for key in first)
    return "incomplete_results" in first or "startAt" in first or "isLast" in first


def _entries(page: dict[str, Any]) -> list[Any]:
    return next(value for key in _KEYS_OF_ROWS if isinstance(value := page.get(key), list))


def _is_cut_short(pages: Sequence[dict[str, Any]], row_count: int) -> bool:
    last = pages[-1]
    # GitHub says so of a search that ran out of time.
    if last.get("isLast") is False or any(page.get("incomplete_results") for page in pages):
        return True
    return any(isinstance(last.get(key), int) and last[key] > row_count for key in _KEYS_OF_TOTALS)
