"""Reading objects through a long-lived `git cat-file`.

That process may remember objects that have been pruned since, so nothing here proves that an object is still stored.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO, TypeVar

from ramet.supervisor.git.command import Git, GitError, Send

T = TypeVar("T")

_CAT_FILE = ("cat-file", "--batch-command")
# Git's answers are not read while it is being asked, so the questions must fit into the smallest pipe.
_QUESTIONS_AT_ONCE = 40
_PIECE = 1 << 20
_REST_OF_LINE = 64 << 10


def read_objects(git: Git, names: Sequence[str], look: Callable[[Iterator[bytes]], T]) -> dict[str, T]:
    """Return, by name, what `look` makes of the pieces of each object.

    A piece ends where a line does, unless that line is longer than 64 KiB. `look` need not take every piece.
    """

    def take(_: str, size: int, answers: BinaryIO) -> T:
        pieces = _pieces(answers, size)
        result = look(pieces)
        for _piece in pieces:
            pass
        answers.read(1)  # the newline after each object
        return result

    return _ask_about(git, "contents", names, take)


def trees_of(git: Git, *revisions: str) -> list[str]:
    """Return the id of the tree of each commit or tree."""
    names = [f"{revision}^{{tree}}" for revision in revisions]
    found = _ask_about(git, "info", names, lambda object_id, _size, _answers: object_id)
    return [found[name] for name in names]


# Saving and several gates ask about the same commit.
@lru_cache(256)
def parents_of(git: Git, commit: str) -> tuple[str, ...]:
    """Return the parents of a commit. The answer is cached, so the commit must be given by its id."""
    name = f"{commit}^{{commit}}"
    return read_objects(git, [name], _parents_in)[name]


def _parents_in(pieces: Iterator[bytes]) -> tuple[str, ...]:
    parents = []
    # A commit begins with its tree, and its parents follow at once.
    for line in next(pieces).split(b"\n")[1:]:
        if not line.startswith(b"parent "):
            break
        parents.append(line.removeprefix(b"parent ").decode())
    return tuple(parents)


def _ask_about(git: Git, question: str, names: Sequence[str], take: Callable[[str, int, BinaryIO], T]) -> dict[str, T]:
    """Ask the question about each object. `take` is given its id and its size, and reads the rest of the answer."""
    if not names:
        return {}

    def talk(send: Send, answers: BinaryIO) -> dict[str, T]:
        results = {}
        for start in range(0, len(names), _QUESTIONS_AT_ONCE):
            group = names[start : start + _QUESTIONS_AT_ONCE]
            send("".join(f"{question} {name}\n" for name in group).encode())
            for name in group:
                header = answers.readline().decode().split()
                if not header[-1].isdigit():
                    raise GitError(f"git cannot find the object {name}")
                object_id, _kind, size = header
                results[name] = take(object_id, int(size), answers)
        return results

    return git.converse(talk, *_CAT_FILE)


def _pieces(answers: BinaryIO, size: int) -> Iterator[bytes]:
    while piece := answers.read(min(size, _PIECE)):
        piece += answers.readline(min(size - len(piece), _REST_OF_LINE))
        size -= len(piece)
        yield piece
