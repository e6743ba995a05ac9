"""Reading files out of git in pieces, so that their size does not matter, and storing new ones."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

from ramet.supervisor.git.command import Git, GitError
from ramet.supervisor.git.loose import read_loose

T = TypeVar("T")

_PIECE = 1 << 20
_REST_OF_LINE = 64 << 10
_MAX_WHOLE = 16 << 20


def read_blobs(git: Git, blobs: Collection[str], look: Callable[[Iterator[bytes]], T]) -> dict[str, T]:
    """Return, by object id, what `look` makes of the pieces of each blob. One git process serves them all.

    A piece ends where a line does, unless that line is longer than 64 KiB. `look` need not take every piece.
    """
    if not blobs:
        return {}

    def look_at_each(output: BinaryIO) -> dict[str, T]:
        results = {}
        while header := output.readline().decode().split():
            if len(header) != 3:
                raise GitError(f"git cannot find the object {header[0]}")
            blob, _kind, size = header
            pieces = _pieces(output, int(size))
            results[blob] = look(pieces)
            for _ in pieces:
                pass
            output.read(1)  # the newline after each blob
        return results

    request = "".join(f"{blob}\n" for blob in set(blobs)).encode()
    return git.stream(look_at_each, "cat-file", "--batch", "--buffer", stdin=request)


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


def read_new_blobs(
    git: Git, objects: Path, blobs: Collection[str], look: Callable[[Iterator[bytes]], T]
) -> dict[str, T]:
    """Return what `read_blobs` does, but without starting git if all are small and loose in the store `objects`."""
    results = {}
    for blob in set(blobs):
        content = read_loose(objects, b"blob", blob)
        if content is not None:
            results[blob] = look(iter([content]))
    return results | read_blobs(git, set(blobs) - results.keys(), look)


def _pieces(output: BinaryIO, size: int) -> Iterator[bytes]:
    while piece := output.read(min(size, _PIECE)):
        piece += output.readline(min(size - len(piece), _REST_OF_LINE))
        size -= len(piece)
        yield piece
