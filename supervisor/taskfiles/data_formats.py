"""Choosing the reader for a `for_each` file, by the file's name and by what it holds."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.taskfiles import rows
from ramet.supervisor.taskfiles.csv_rows import csv_rows
from ramet.supervisor.taskfiles.json_rows import FOR_DATA, is_json, json_rows, sole_object
from ramet.supervisor.taskfiles.junit_rows import is_junit, junit_rows
from ramet.supervisor.taskfiles.list_rows import list_rows
from ramet.supervisor.taskfiles.pages import rows_of_pages
from ramet.supervisor.taskfiles.rows import Contents, Row
from ramet.supervisor.taskfiles.totals import notices_of_totals
from ramet.supervisor.text import listing
from ramet.supervisor.textfile import read_text

_WORKBOOKS = (".xlsx", ".xlsm", ".ods", ".numbers")


def read_rows(path: Path, wanted: list[str], root: Path | None, paths: Callable[[], Sequence[str]]) -> Contents:
    """Return the rows of a file. `wanted` are the fields that the task names, and `paths` lists the base's files."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        raise BadInput(f"{path}: a workbook cannot be read. Save its sheet as CSV in UTF-8.")
    text = read_text(path)
    if suffix in (".sarif", ".xml") and not text.strip():
        return Contents([], [f"{path} is empty, which a report never is. See whether the tool failed."])
    if is_junit(text, path):
        return junit_rows(text, path, root, paths)
    if suffix == ".sarif" or is_json(text, path):
        return _from_json(text, path, wanted, root)
    if suffix in rows.TABLES or wanted:
        table = rows.bounded(csv_rows(text, path, wanted, is_data=True), path)
        return Contents(table, [*notices_of_totals(table, path), *_notices_of_empty_rows(table, path, wanted)])
    return Contents(rows.bounded(list_rows(text), path))


def _notices_of_empty_rows(table: list[Row], path: Path, wanted: list[str]) -> list[str]:
    """Return a notice if a row gives its task nothing, as a row of units or a footnote does."""
    used = {rows.folded(name) for name in wanted}
    columns = [name for row in table[:1] for name in row.value if rows.folded(name) in used]
    lines = [str(row.line) for row in table if columns and not any(row.value.get(name) for name in columns)]
    if not lines:
        return []
    where = f"line {lines[0]}" if len(lines) == 1 else f"lines {listing(lines)}"
    return [f"On {where} of {path}, every column that the task uses is empty. Remove what should make no task."]


def _from_json(text: str, path: Path, wanted: list[str], root: Path | None) -> Contents:
    found = rows.bounded(json_rows(text, path, FOR_DATA, has_pages=True), path)
    values = [row.value for row in found]
    if text.lstrip().startswith("{") and _is_sarif(values, path, wanted):
        # Its types take a while to define, and few sessions need them.
        from ramet.supervisor.taskfiles.sarif_rows import sarif_rows

        return sarif_rows(values, path, root, wanted)
    document = sole_object(found, text)
    is_wrapper = bool(document) and path.suffix.lower() == ".json" and not any(name in document for name in wanted)
    if paged := rows_of_pages(found, path, wanted, is_wrapper=is_wrapper):
        return paged
    if is_wrapper:
        _refuse_wrapped_rows(document, path)
    return Contents([row for row in found if row.value is not None])


def _is_sarif(values: list[Any], path: Path, wanted: list[str]) -> bool:
    """Return whether the values are SARIF logs. A task that names `runs` asks for each log as one row."""
    if any(name.partition(".")[0] == "runs" for name in wanted):
        return False
    return path.suffix.lower() == ".sarif" or all(map(_is_sarif_log, values))


def _is_sarif_log(value: Any) -> bool:
    if not isinstance(value, dict) or "runs" not in value:
        return False
    if "sarif" in str(value.get("$schema")):
        return True
    runs = value["runs"]
    has_tools = isinstance(runs, list) and all(isinstance(run, dict) and "tool" in run for run in runs)
    return has_tools and value.get("version") == "2.1.0"


def _refuse_wrapped_rows(document: dict[str, Any], path: Path) -> None:
    """Raise BadInput for an object that seems to hold the rows under one of its keys, instead of being a row."""
    keys = [key for key, value in document.items() if key and isinstance(value, list)]
    if not keys:
        return
    # Bandit and Semgrep put a list of their own errors before the results.
    likeliest = "results" if "results" in keys else max(keys, key=lambda key: len(document[key]))
    quoted = json.dumps(likeliest)
    raise BadInput(
        f"{path}: it holds one object, and not an array of rows. If they are under {quoted}: jq '.[{quoted}]'"
    )
