"""Reading a TOML file as editors really save it."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput

MAX_BYTES = 64 << 20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: the file is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    try:
        text = data.decode(json.detect_encoding(data))  # any of the UTFs, with or without a mark
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not valid UTF-8. Save the file as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: not valid TOML: {error}.{_hint(text, str(error))}") from None
    except RecursionError:
        raise BadInput(f"{path}: its values are nested too deeply.") from None


def _hint(text: str, complaint: str) -> str:
    if "\0" in text:
        return " Save the file as UTF-8."
    if text.lstrip().startswith("```"):
        return " Remove the Markdown fence (```) around it."
    line = re.search(r"at line (\d+)", complaint)
    if line and "\xa0" in text.split("\n")[int(line[1]) - 1]:
        return " The line has a no-break space. Type it again as a plain one."
    if "\\" in complaint or "hex value" in complaint:
        return " Put text that holds backslashes in 'single quotes'."
    if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
        return " The file has typographic quotes, and TOML needs straight ones."
    if "('task',)" in complaint:
        return " Start each task with [[task]], in double brackets."
    return " Text needs quotes around it." if "Invalid value" in complaint else ""
