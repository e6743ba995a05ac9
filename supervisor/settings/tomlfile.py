"""Reading TOML, with a hint at the usual slips.

tomllib says what is wrong only in words, which differ between versions of Python. So a slip is recognised by trying
its cure: if the text with that slip mended no longer gives the same error, the slip was the cause. Each cure leaves
valid TOML valid, and leaves every other mistake at its line and column.
"""

import re
import tomllib
from pathlib import Path
from typing import Any

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.toml_keys import KeyTooLong, load_toml
from ramet.supervisor.textfile import read_text

_MAX_SETTINGS_BYTES = 4 << 20
_TYPOGRAPHIC_QUOTES = "\u201c\u201d\u2018\u2019"
# The group holds a valid escape. An escaped quote at the end of a line is not one, since it was meant to end the text.
_BACKSLASH = re.compile(r'(?m)(\\(?:[btnfr\\]|"(?!$)|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[ \t]*$))|\\')
_SINGLE_BRACKETS = re.compile(r"(?m)^[ \t]*\[\s*task\s*\](?=[ \t]*(#|$))")
# The group holds what leads up to a value. After it comes a character with which no value can start.
_BARE_VALUE = re.compile(r"""(=[ \t]*(?:\[\s*)?|,\s*)(?!true|false|[+-]?(?:\d|inf|nan))[^\s"'\[\]{}#\\]""")
# This matches a key and its equals sign if no value follows on that line.
_NO_VALUE = re.compile(r"(?m)^[ \t]*[\w.-]+[ \t]*=[ \t]*(?=[#\\]|$)")


def read_toml(path: Path) -> dict[str, Any]:
    """Return the document in a file of settings or of saved answers."""
    return parse_toml(read_text(path, max_bytes=_MAX_SETTINGS_BYTES), path)


def is_toml(text: str) -> bool:
    """Return whether `parse_toml` would accept the text."""
    try:
        load_toml(text)
    except (ValueError, RecursionError):
        return False
    return True


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """Return the document in `text`. `path` names its file in errors."""
    try:
        return load_toml(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: not valid TOML: {error}.{_hint(text, error)}") from None
    except RecursionError:
        raise BadInput(f"{path}: its values are nested too deeply.") from None
    except KeyTooLong as error:
        raise BadInput(f"{path}: {error}.") from None
    except ValueError:
        raise BadInput(f"{path}: one of its numbers has too many digits. Put quotes around it.") from None


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    def is_cured_by(mended: str) -> bool:
        return mended != text and not _fails_with(mended, error)

    if "\0" in text:
        return " Save the file as UTF-8."
    if text.lstrip().startswith("```"):
        return " Remove the Markdown fence (```) around it."
    if is_cured_by(text.replace("\xa0", " ")):
        return " The line has a no-break space. Type it again as a plain one."
    if is_cured_by(_BACKSLASH.sub(lambda found: found[1] or "/", text)):
        return " Put text that holds backslashes in 'single quotes'."
    if any(quote in text for quote in _TYPOGRAPHIC_QUOTES):
        return " The file has typographic quotes, and TOML needs straight ones."
    if is_cured_by(_SINGLE_BRACKETS.sub("[[task]]", text)):
        return " Start each task with [[task]], in double brackets."
    if is_cured_by(_BARE_VALUE.sub(r"\g<1>0", text)) or is_cured_by(_NO_VALUE.sub(r"\g<0>0", text)):
        return " Text needs quotes around it."
    return ""


def _fails_with(text: str, error: tomllib.TOMLDecodeError) -> bool:
    try:
        load_toml(text)
    except (ValueError, RecursionError) as other:
        return other.args == error.args
    return False
