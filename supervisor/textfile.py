"""Reading a text file as editors and spreadsheets really save it."""

import json
import re
from pathlib import Path

from ramet.supervisor.errors import BadInput

MAX_BYTES = 64 << 20


def decode(data: bytes, *, errors: str = "strict") -> str:
    """Return the text of UTF-8, UTF-16 or UTF-32 bytes, without its byte order mark.

    `errors` is as in `bytes.decode`, so bytes in any other encoding raise UnicodeDecodeError by default.
    """
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path) -> str:
    """Return a file's text, with each line ending as a line feed. Raise BadInput if it cannot be read."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: the file is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not valid UTF-8. Save the file as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)
