"""Reading TOML, with a hint at the usual slips."""

import re
import tomllib
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.textfile import read_text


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
