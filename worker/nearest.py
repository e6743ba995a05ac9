"""Showing a model the text that it probably meant, and how its own differs."""

_MAX_PLACES = 10
_MAX_SHOWN = 40
_MAX_WIDTH = 200
_MAX_COMPARED = 20_000  # distinct lines, in which to look for one that is only similar
_LINE_NUMBER = r" *\d+(?:\t|[→|:-]|$)"


def nearest(lines: list[str], wanted: list[str]) -> str:
    """Return the numbered lines that are most like `wanted`, and what the difference is."""
    import re

    advice = []
    if _has_line_numbers(wanted):
        wanted = [re.sub(_LINE_NUMBER, "", line, count=1) for line in wanted]
        advice.append("Your lines begin with line numbers, which are not part of the file. Leave them out.")
    start = _best_start(lines, wanted)
    if start is None:
        return " ".join([*advice, "Nothing in the file is close to it. Read the file again."])
    window = lines[start : start + len(wanted)]
    only_spaces = window != wanted and "".join("".join(window).split()) == "".join("".join(wanted).split())
    hint = ", which differs only in white space" if only_spaces else ""
    first = _first_difference(window, wanted)
    if first is not None:
        advice.append(_describe(start + first + 1, window[first : first + 1], wanted[first]))
    skipped = max((first or 0) - _MAX_SHOWN // 2, 0) if len(window) > _MAX_SHOWN else 0
    shown = excerpt(lines, start + skipped, min(len(window), _MAX_SHOWN))
    return "\n".join([f"The nearest match{hint}:", *shown, *advice])


def excerpt(lines: list[str], start: int, count: int) -> list[str]:
    """Return `count` lines from the index `start`, numbered as `read_file` does. Long lines are cut."""
    shown = []
    for number, line in enumerate(lines[start : start + count], start + 1):
        ending = " [...]" if len(line) > 2 * _MAX_WIDTH else ""
        shown.append(f"{number}\t{line[: 2 * _MAX_WIDTH]}{ending}")
    return shown


def places(lines: list[str], starts: list[int]) -> str:
    """Return the first few of several matches, each with the lines that tell it from the others."""
    shown = []
    for start in list(dict.fromkeys(starts))[:3]:
        first = max(start - 2, 0)
        shown.append("\n".join(excerpt(lines, first, start - first + 2)))
    return "\n--\n".join(shown)


def line_numbers(starts: list[int]) -> str:
    """Return the numbers of the first few lines that have these indexes."""
    distinct = list(dict.fromkeys(starts))
    numbers = ", ".join(str(start + 1) for start in distinct[:_MAX_PLACES])
    if len(distinct) == 1:
        return f"line {numbers}"
    return f"lines {numbers}" + (" and more" if len(distinct) > _MAX_PLACES else "")


def _has_line_numbers(wanted: list[str]) -> bool:
    """Return whether the lines are numbered in turn. The first may have been copied from after its number."""
    import re

    numbers = [re.match(_LINE_NUMBER, line) for line in wanted]
    if len(wanted) == 1:
        return numbers[0] is not None and "\t" in numbers[0][0]
    return len(wanted) > 1 and all(numbers[1:]) and any(number and number[0] != number.string for number in numbers)


def _best_start(lines: list[str], wanted: list[str]) -> int | None:
    from difflib import SequenceMatcher, get_close_matches

    stripped = [line.strip()[:_MAX_WIDTH] for line in lines]
    goal = [line.strip()[:_MAX_WIDTH] for line in wanted[:_MAX_SHOWN]]
    positions: dict[str, list[int]] = {}
    for index, line in enumerate(stripped):
        positions.setdefault(line, []).append(index)
    # The longest lines are the most telling. Each of their look-alikes in the file proposes a place.
    starts: set[int] = set()
    longest_first = sorted(range(len(goal)), key=lambda index: -len(goal[index]))
    for offset in longest_first[:3]:
        alike = [goal[offset]]
        if goal[offset] not in positions:
            alike = get_close_matches(goal[offset], list(positions)[:_MAX_COMPARED], n=3, cutoff=0.4)
        for line in alike:
            starts.update(max(index - offset, 0) for index in positions[line][:_MAX_PLACES])

    def similarity(start: int) -> float:
        return SequenceMatcher(None, "\n".join(stripped[start : start + len(goal)]), "\n".join(goal)).ratio()

    best = max(sorted(starts), key=similarity, default=None)
    has_a_line = any(goal[offset] in positions for offset in longest_first[:3] if goal[offset])
    if best is not None and len(goal) > 1 and not has_a_line and similarity(best) < 0.5:
        return None
    return best


def _first_difference(window: list[str], wanted: list[str]) -> int | None:
    """Return the index of the first line that differs. A quotation may begin and end within a line."""
    for index, line in enumerate(wanted):
        if index == len(window):
            return index
        is_cut_before = index == 0 and line == line.lstrip() and window[index].endswith(line)
        is_cut_after = index == len(wanted) - 1 and window[index].startswith(line)
        if window[index] != line and not is_cut_before and not is_cut_after:
            return index
    pairs = enumerate(zip(window, wanted, strict=True))
    return next((index for index, (theirs, ours) in pairs if theirs != ours), None)


def _describe(number: int, found: list[str], wanted: str) -> str:
    """Say how a line differs from the one that was wanted. `found` is empty past the end of the file."""
    if not found:
        return f"The file ends before your line {wanted[:_MAX_WIDTH]!r}."
    line = found[0]
    if line.rstrip() == wanted.rstrip():
        return f"Line {number} ends with {_spaces(line[len(line.rstrip()) :])}, and yours does not."
    if line.strip() == wanted.strip():
        theirs = _spaces(line[: -len(line.lstrip())])
        ours = _spaces(wanted[: -len(wanted.lstrip())])
        return f"Line {number} is indented with {theirs}, and yours with {ours}."
    pairs = enumerate(zip(line, wanted, strict=False))
    column = next((index for index, (theirs, ours) in pairs if theirs != ours), min(len(line), len(wanted)))
    part = slice(max(column - 60, 0), column + 60)
    return f"Line {number} has {line[part]!r} where you wrote {wanted[part]!r}."


def _spaces(blank: str) -> str:
    if not blank:
        return "no white space"
    for character, name in ((" ", "space"), ("\t", "tab")):
        if not blank.strip(character):
            return f"1 {name}" if len(blank) == 1 else f"{len(blank)} {name}s"
    return repr(blank[:_MAX_SHOWN])
