"""Replacing text while every line keeps its own ending.

A model sees lines without carriage returns, so its newlines stand for whichever ending the file has there.

No tool that every agent calls uses `re`, whose import would add a fifth to a worker's memory.
"""

from bisect import bisect_left

from ramet.ipc.lean import NamedTuple
from ramet.worker.nearest import line_numbers, nearest, places
from ramet.worker.textfile import TextFile, ToolError

_MAX_PLACES = 11  # one more than a refusal lists
_LEAST_TELLING = 20  # characters, with which `new` is unlikely to stand in the file by chance


class _Place(NamedTuple):
    start: int
    end: int


def replace(text: str, old: str, new: str, *, everywhere: bool = False) -> tuple[str, list[int]]:
    """Return the edited text, and the index of the line on which each replacement starts in it."""
    if not old:
        raise ToolError("`old` is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise ToolError("`old` and `new` are the same. Put the changed text in `new`.")
    literal = "\r" in old
    found = _find(text, old, everywhere=everywhere)
    if not found:
        raise ToolError(_not_found(text, old, new))
    if len(found) > 1 and not everywhere:
        starts = [text.count("\n", 0, place.start) for place in found]
        raise ToolError(
            f"`old` matches more than once, at {line_numbers(starts)}. Quote more of the surrounding text, so that "
            f"it matches once, or set replace_all to change every match.\n{places(split_lines(text), starts)}"
        )
    pieces = []
    starts = []
    position = line = 0
    for place in found:
        between = text[position : place.start]
        replacement = new
        if "\n" in new and not literal:
            replacement = with_endings(new, text[place.start : place.end], ending_near(text, place.end))
        pieces += [between, replacement]
        starts.append(line + between.count("\n"))
        line = starts[-1] + replacement.count("\n")
        position = place.end
    return "".join(pieces) + text[position:], starts


def _find(text: str, quoted: str, *, everywhere: bool = False) -> list[_Place]:
    """Return the first few matches, also those that overlap. With `everywhere`, return all that do not overlap."""
    pieces = [text] if "\r" in quoted else text.split("\r\n")
    searched = "\n".join(pieces)
    shortened = []  # the places in `searched` of the newlines that have lost their carriage returns
    position = 0
    for piece in pieces[:-1]:
        position += len(piece)
        shortened.append(position)
        position += 1

    found: list[_Place] = []
    start = searched.find(quoted)
    while start >= 0 and (everywhere or len(found) < _MAX_PLACES):
        end = start + len(quoted)
        found.append(_Place(start + bisect_left(shortened, start), end + bisect_left(shortened, end)))
        start = searched.find(quoted, end if everywhere else start + 1)
    return found


def _not_found(text: str, old: str, new: str) -> str:
    parts = [f"`old` was not found. {nearest(split_lines(text), split_lines(old))}"]
    if "\r" in old and _find(text, old.replace("\r\n", "\n")):
        parts.append("Only the line endings differ. Write plain newlines, which stand for any ending.")
    elif "\\n" in old and _find(text, old.replace("\\n", "\n")):
        parts.append("You wrote a backslash and an n where the file has a line break. Escape each newline only once.")
    elif old.endswith("\n") and text.endswith(old[:-1]):
        parts.append("The file has no newline at its end. Leave the last one out of `old`.")
    elif len(new.strip()) >= _LEAST_TELLING and new not in old and (made := _find(text, new)):
        line = text.count("\n", 0, made[0].start) + 1
        parts.append(f"`new` already stands at line {line}, so this edit may have been made before.")
    return "\n".join(parts)


def rewritten(before: TextFile, content: str) -> tuple[bytes, str]:
    """Return `content` in the encoding and with the endings of the file before it, and a note if it cannot be."""
    text = with_endings(content, before.text, ending_near(before.text, len(before.text)))
    try:
        return before._replace(text=text.removeprefix("\ufeff") if before.bom else text).to_bytes(), ""
    except UnicodeEncodeError:
        return text.encode(errors="replace"), f" It is now UTF-8, since {before.encoding} cannot hold the new text."


def ending_near(text: str, position: int) -> str:
    """Return the ending of the line at `position`, or of the one before if it has none."""
    newline = text.find("\n", position)
    if newline < 0:
        newline = text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def with_endings(new: str, original: str, fallback: str) -> str:
    """Return `new`, each of whose lines ends as the line of `original` that it keeps or replaces."""
    if "\r" in new:
        return new
    endings = ["\r\n" if line.endswith("\r") else "\n" for line in original.split("\n")[:-1]]
    endings.append(fallback)
    if len(set(endings)) == 1:
        return new.replace("\n", fallback)
    from difflib import SequenceMatcher

    lines = new.split("\n")
    chosen: list[str] = []
    matcher = SequenceMatcher(None, _split_at_endings(original), lines, autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for offset in range(new_end - new_start):
            # Lines beyond those that they replace end as the last of those does.
            old_line = min(old_start + offset, old_end - 1)
            chosen.append(endings[max(old_line, 0)])
    chosen[-1] = ""
    return "".join(line + ending for line, ending in zip(lines, chosen, strict=True))


def numbered(lines: list[str], first: int) -> list[str]:
    return [f"{number}\t{line}" for number, line in enumerate(lines, first)]


def split_lines(text: str) -> list[str]:
    lines = _split_at_endings(text)
    return lines if lines[-1] else lines[:-1]


def _split_at_endings(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")
