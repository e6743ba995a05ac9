"""Reading the parent of a commit that git has just stored, which takes far less than starting git to ask for it."""

import re
import zlib
from pathlib import Path

# A loose object is its kind, its size and its content, compressed with zlib.
_COMMIT_START = re.compile(rb"commit \d+\0tree [0-9a-f]+\nparent ([0-9a-f]+)\n")
_BYTES_TO_READ = 1024


def loose_first_parent(objects: Path, commit: str) -> str | None:
    """Return the first parent of the commit with this id. Return None if only git can tell, as for a packed commit."""
    try:
        with open(objects / commit[:2] / commit[2:], "rb") as file:
            start = zlib.decompressobj().decompress(file.read(_BYTES_TO_READ), _BYTES_TO_READ)
    except (OSError, zlib.error):
        return None
    found = _COMMIT_START.match(start)
    return found[1].decode() if found else None
