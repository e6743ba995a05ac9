"""Reading files out of git in pieces, so that their size does not matter, and storing new ones."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from ramet.supervisor.git.command import Git
from ramet.supervisor.git.objects import read_objects

T = TypeVar("T")

_MAX_WHOLE = 16 << 20


def read_blobs(git: Git, blobs: Collection[str], look: Callable[[Iterator[bytes]], T]) -> dict[str, T]:
    """Return, by object id, what `look` makes of the pieces of each blob. `read_objects` describes the pieces."""
    return read_objects(git, list(set(blobs)), look)


def whole_unless_huge(pieces: Iterator[bytes]) -> bytes | None:
    """Return the content of a blob that is small enough to be worked on in memory. This is a `look`."""
    content = bytearray()
    for piece in pieces:
        content += piece
        if len(content) > _MAX_WHOLE:
            return None
    return bytes(content)


def write_blob(git: Git, content: bytes) -> str:
    """Store `content` as it is, and return its object id."""
    return git("hash-object", "-w", "--stdin", stdin=content).text
