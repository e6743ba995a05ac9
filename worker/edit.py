"""Replacing text while every line keeps its own ending.

A model sees lines without carriage returns, so its newlines stand for whichever ending the file has there.
"""

import re

from ramet.worker.textfile import ToolError

_ENDING = re.compile(r"\r?\n")
_MAX_PLACES = 10
_MAX_SHOWN = 40


def replace_once(text: str, old: str, new: str) -> tuple[str, int]:
    """Return the edited text, and the line on which the edit starts."""
    if not old:
        raise ToolError("`old` is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise ToolError("`old` and `new` are the same, so there is nothing to change.")
    literal = "\r" in old
    places = _find(text, old, literal=literal)
    if not places:
        raise ToolError(f"`old` was not found. {_nearest(text, old)}")
    lines = [text.count("\n", 0, place.start()) + 1 for place in places]
    if len(places) > 1:
        raise ToolError(
            f"`old` matches more than once, at lines {', '.join(map(str, lines))}. "
            "Quote more of the surrounding text, so that it matches once."
        )
    start, end = places[0].span()
    replacement = new if literal else with_endings(new, text[start:end], ending_near(text, end))
    return text[:start] + replacement + text[end:], lines[0]


def _find(text: str, old: str, *, literal: bool) -> list[re.Match[str]]:
    """Return the first few matches of `old`, also those that overlap."""
    if literal:
        pattern = re.compile(re.escape(old))
    else:
        either_ending = r"(?:\r\n|(?<!\r)\n)"
        pattern = re.compile(either_ending.join(re.escape(line) for line in old.split("\n")))
    places: list[re.Match[str]] = []
    position = 0
    while len(places) < _MAX_PLACES and (found := pattern.search(text, position)):
        places.append(found)
        position = found.start() + 1
    return places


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
    endings = [*_ENDING.findall(original), fallback]
    if len(set(endings)) == 1:
        return new.replace("\n", fallback)
    from difflib import SequenceMatcher

    lines = new.split("\n")
    chosen: list[str] = []
    matcher = SequenceMatcher(None, _ENDING.split(original), lines, autojunk=False)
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
    lines = _ENDING.split(text)
    return lines if lines[-1] else lines[:-1]


def _nearest(text: str, old: str) -> str:
    """Return a hint that shows the lines of `text` that are most like `old`."""
    from difflib import SequenceMatcher, get_close_matches

    lines = split_lines(text)
    wanted = split_lines(old)
    stripped = [line.strip()[:200] for line in lines]
    goal = [line.strip()[:200] for line in wanted[:_MAX_SHOWN]]
    # The longest lines are the most telling. Each of their look-alikes in the file proposes a place.
    starts: set[int] = set()
    longest_first = sorted(range(len(goal)), key=lambda index: -len(goal[index]))
    for offset in longest_first[:3]:
        for alike in get_close_matches(goal[offset], set(stripped), n=3, cutoff=0.4):
            positions = [index for index, line in enumerate(stripped) if line == alike]
            starts.update(max(index - offset, 0) for index in positions[:_MAX_PLACES])
    if not starts:
        return "Nothing in the file is close to it. Read the file again."

    def similarity(start: int) -> float:
        return SequenceMatcher(None, "\n".join(stripped[start : start + len(goal)]), "\n".join(goal)).ratio()

    best = max(sorted(starts), key=similarity)
    window = lines[best : best + len(goal)]
    only_spaces = "".join("".join(window).split()) == "".join(old.split())
    hint = ", which differs only in white space" if only_spaces else ""
    return "\n".join([f"The nearest match{hint}:", *numbered(window, best + 1)])
