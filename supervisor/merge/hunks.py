"""Showing the conflicts in a commit's files as they stand between their markers."""

import re
from collections.abc import Iterator, Sequence

from ramet.supervisor.git.blobs import read_blobs, whole_unless_huge
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.text import count, one_line

_CONTEXT_LINES = 3
_ROOM = 12_000  # characters, for all hunks together
_ROOM_FOR_ONE = 4000
_MAX_FILES = 20
_OPENING = re.compile(r"(<{3,}) \S.*")


def shown_hunks(repo: Repository, base: str, commit: str, paths: Sequence[str]) -> list[str]:
    """Return a paragraph for each conflict that there is room for, and one that says what is left out.

    `paths` are files that differ between `base` and `commit`. Each hunk is quoted exactly, so that an edit can name it.
    """
    blobs = {change.path: change.new for change in repo.changes(base, commit) if change.new}
    wanted = {path: blobs[path] for path in paths[:_MAX_FILES] if path in blobs}
    contents = read_blobs(repo.git, wanted.values(), whole_unless_huge)
    paragraphs = []
    room = _ROOM
    has_more = len(paths) > _MAX_FILES
    for path, blob in wanted.items():
        text = (contents[blob] or b"").decode(errors="replace")
        lines = re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r"))
        for start, end in _places(lines):
            paragraph = _paragraph(path, lines, start, end)
            if len(paragraph) <= room:
                paragraphs.append(paragraph)
                room -= len(paragraph)
            else:
                has_more = True
    if has_more:
        paragraphs.append("There are more conflicts than fit here. Search the files for their markers.")
    return paragraphs


def _places(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the index of each conflict's first marker, and the index after its last."""
    start = 0
    closing = None
    for index, line in enumerate(lines):
        if closing is None:
            if opening := _OPENING.fullmatch(line):
                start = index
                closing = ">" * len(opening[1]) + " "
        elif line.startswith(closing):
            yield start, index + 1
            closing = None


def _paragraph(path: str, lines: Sequence[str], start: int, end: int) -> str:
    first = max(start - _CONTEXT_LINES, 0)
    last = min(end + _CONTEXT_LINES, len(lines))
    place = f"{one_line(path, 300)}, lines {first + 1} to {last}"
    quoted = "\n".join(lines[first:last])
    if len(quoted) > _ROOM_FOR_ONE:
        return f"{place}: this conflict of {count(end - start, 'line')} is too long to quote. Read it in the file."
    # The fence is longer than any in the text, so that the text cannot pass for Ramet's own words.
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", quoted))])
    whole = " (the whole file)" if last - first == len(lines) else ""
    return f"{place}{whole}:\n{fence}\n{quoted}\n{fence}"
