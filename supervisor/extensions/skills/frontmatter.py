"""Reading a SKILL.md as people write it: YAML between two lines of dashes, then the body."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from ramet.supervisor.errors import BadInput

MAX_CHARACTERS = 256_000
_MAX_LINES = 500
_EXAMPLE = "Start it with three lines: ---, then description: and what the skill is for, then --- again."


def read_fields(path: Path) -> dict[str, str]:
    """The body is not read."""
    with _opened(path) as file:
        return _fields(_header(file, path))


def read_body(path: Path) -> str:
    with _opened(path) as file:
        _header(file, path)
        body = file.read(MAX_CHARACTERS + 1)
    if len(body) > MAX_CHARACTERS:
        raise BadInput(f"{path} is over the limit of {MAX_CHARACTERS:,} characters. Move parts into files beside it.")
    return body.strip()


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as raw:
            start = raw.read(4 * MAX_CHARACTERS)
        with path.open(encoding=_encoding(start), errors="replace") as file:
            yield file
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def _header(file: TextIO, path: Path) -> str:
    lines = islice(iter(lambda: file.readline(MAX_CHARACTERS), ""), _MAX_LINES)
    if not re.fullmatch(r"-{3,}", next((line.strip() for line in lines if line.strip()), "")):
        raise BadInput(f"{path} has no front matter. {_EXAMPLE}")
    header: list[str] = []
    for line in lines:
        if re.fullmatch(r"-{3,}|\.\.\.", line.rstrip()):
            return "".join(header)
        header.append(line)
    raise BadInput(f"{path}: its front matter is not closed. Put a line of --- after it.")


def _fields(header: str) -> dict[str, str]:
    """Each key is read by itself. What YAML refuses, such as a colon in a sentence, is taken as it stands."""
    import yaml

    fields = {}
    for key, rest in re.findall(r"""(?m)^["']?([\w-]+)["']?[ \t]*:(.*(?:\n(?:[ \t].*|$))*)""", header):
        try:
            value = yaml.load(f"key: {rest}", yaml.BaseLoader)["key"]
        except (yaml.YAMLError, RecursionError, TypeError, KeyError):
            value = None
        fields[key.lower()] = " ".join((value if isinstance(value, str) else rest).split())
    return fields
