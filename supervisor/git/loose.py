"""Reading a small object that git has just stored, which takes far less than starting git to ask for it.

Only git can tell about any other object: one that is packed, borrowed, large, damaged or missing.
"""

import os
import re
import zlib
from pathlib import Path

_MAX_BYTES = 256 << 10
_TREE = re.compile(rb"tree ([0-9a-f]+)\n")
_PARENTS = re.compile(rb"tree [0-9a-f]+\n((?:parent [0-9a-f]+\n)+)")


def read_loose(objects: Path, kind: bytes, object_id: str) -> bytes | None:
    """Return the content of an object of this kind in the store `objects`, or None if git must be asked."""
    inflater = zlib.decompressobj()
    try:
        with open(_file_of(objects, object_id), "rb") as file:
            stored = inflater.decompress(file.read(_MAX_BYTES), _MAX_BYTES)
    except (OSError, zlib.error):
        return None
    header, _, content = stored.partition(b"\0")
    if not inflater.eof or header != b"%s %d" % (kind, len(content)):
        return None
    return content


def loose_tree(objects: Path, commit: str) -> str | None:
    """Return the tree of the commit with this id, or None if git must be asked."""
    found = _TREE.match(read_loose(objects, b"commit", commit) or b"")
    return found[1].decode() if found else None


def is_loose(objects: Path, object_id: str) -> bool:
    """Return whether the object is stored in a file of its own, of any size."""
    return os.path.isfile(_file_of(objects, object_id))


def loose_parents(objects: Path, commit: str) -> list[str]:
    """Return the parents of the commit with this id. The list is empty if it has none or git must be asked."""
    found = _PARENTS.match(read_loose(objects, b"commit", commit) or b"")
    return found[1].decode().split()[1::2] if found else []


def loose_first_parent(objects: Path, commit: str) -> str | None:
    """Return the first parent of the commit with this id, or None if it has none or git must be asked."""
    return next(iter(loose_parents(objects, commit)), None)


def _file_of(objects: Path, object_id: str) -> str:
    return f"{objects}/{object_id[:2]}/{object_id[2:]}"
