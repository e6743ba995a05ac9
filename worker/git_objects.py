"""Git's objects and packs, in the forms that gitformat-pack(5) describes. Only SHA-1 repositories are covered."""

import zlib

from ramet.ipc.lean import NamedTuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hashlib import sha1
else:
    # `hashlib` loads OpenSSL, which is slow. But some distributions build Python with no hashes of its own.
    try:
        from _sha1 import sha1
    except ImportError:
        from hashlib import sha1

ID_BYTES = 20
FOLDER_MODE = b"40000"
_TYPE_NUMBERS = {b"commit": 1, b"tree": 2, b"blob": 3}
_PACK_VERSION = 2


class Entry(NamedTuple):
    """What a tree has under one name."""

    mode: bytes
    object_id: bytes


def object_id(kind: bytes, content: bytes) -> bytes:
    """Return the id of an object, as bytes and not in hexadecimal."""
    return sha1(b"%s %d\0%s" % (kind, len(content), content)).digest()


def parse_tree(content: bytes) -> dict[bytes, Entry]:
    """Return a tree's entries by name."""
    entries = {}
    start = 0
    while start < len(content):
        id_start = content.index(b"\0", start) + 1
        mode, _, name = content[start : id_start - 1].partition(b" ")
        start = id_start + ID_BYTES
        entries[name] = Entry(mode, content[id_start:start])
    return entries


def format_tree(entries: dict[bytes, Entry]) -> bytes:
    """Return the content of a tree. Git sorts a folder as if its name ended in a slash."""
    rows = {}
    for name, entry in entries.items():
        place = name + b"/" if entry.mode == FOLDER_MODE else name
        rows[place] = b"%s %s\0%s" % (entry.mode, name, entry.object_id)
    return b"".join(rows[place] for place in sorted(rows))


class Pack:
    """A pack that is built in memory, with each object whole."""

    def __init__(self) -> None:
        self._objects: dict[bytes, bytes] = {}

    def add(self, kind: bytes, content: bytes) -> bytes:
        """Add an object, and return its id."""
        added = object_id(kind, content)
        self._objects[added] = _object_header(kind, len(content)) + zlib.compress(content, zlib.Z_BEST_SPEED)
        return added

    def to_bytes(self) -> bytes:
        header = b"PACK" + _PACK_VERSION.to_bytes(4) + len(self._objects).to_bytes(4)
        body = header + b"".join(self._objects.values())
        return body + sha1(body).digest()


def _object_header(kind: bytes, size: int) -> bytes:
    """Return the type with four bits of the size, and then seven more bits to a byte. A top bit says that more come."""
    header = bytearray([_TYPE_NUMBERS[kind] << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
