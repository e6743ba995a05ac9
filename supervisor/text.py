"""Keeping other people's text harmless and short."""

import difflib
import json
import os
import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, text-direction overrides, and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a command of GitHub Actions, Azure Pipelines or TeamCity would begin.
_CI_COMMAND = re.compile(r"(?im)^[^\S\n]*:(?=:)|##(?=\[|vso\[|teamcity\[)")
# The sign that begins a reference to an issue, such as #12, or a mention, such as @name.
_REFERENCE_SIGN = re.compile(r"#(?=\d)|(?<!\w)@(?=\w)")
# GitHub also closes an issue whose address, or whose number after "GH-", follows one of these words.
_CLOSING_WORD = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?=GH-\d|https?://\S+/\d)")


def plain(text: str) -> str:
    """Return `text` with nothing left in it that a terminal or a CI runner would act on."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    text = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    # Most texts hold neither, and this test is much faster than the pattern.
    if "::" in text or "##" in text:
        text = _CI_COMMAND.sub(r"\g<0>\\", text)
    return text


def without_references(text: str) -> str:
    """Return `text` in a form in which it mentions nobody on GitHub, and closes no issue."""
    return _CLOSING_WORD.sub(r"\g<0>the issue ", _REFERENCE_SIGN.sub(r"\g<0> ", text))


def in_margin(text: str) -> str:
    """Return `text` with a mark before each line, so that none can pass for Ramet's own or for a CI command."""
    return textwrap.indent(plain(text), "  | ", lambda _: True)


def json_text(value: object, **options: Any) -> str:
    """Return `value` as JSON in which a CI runner finds no command. It looks for some even inside a line."""
    return re.sub(r"(?i)##(?=\[|vso\[|teamcity\[)", r"#\\u0023", json.dumps(value, **options))


def one_line(text: str, width: int = 100) -> str:
    """Return `text` as one harmless line of at most `width` characters."""
    # Only the start is cleaned, since the text may be huge.
    line = " ".join(plain(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 3] + "..."


def tail(text: str, lines: int = 20) -> str:
    """Return the last lines of `text`, with at most 200 characters for each line that is asked for."""
    last_lines = text.rstrip().split("\n")[-lines:]
    return "\n".join(last_lines)[-200 * lines :]


def both_ends(text: str, lines: int) -> str:
    """Return about so many lines of a failed test's output, which may have its assertion at either end."""
    kept = text.rstrip().split("\n")
    if len(kept) > lines:
        first = lines // 3
        last = lines - first - 1
        kept = [*kept[:first], "[...]", *kept[-last:]]
    return clipped("\n".join(kept), 100 * lines)


def clipped(text: str, keep: int = 16_000) -> str:
    """Return the first and the last `keep` characters of `text`, with a note of how many lie between."""
    omitted = len(text) - 2 * keep
    if omitted <= 0:
        return text
    return f"{text[:keep]}\n[... {omitted} characters omitted ...]\n{text[-keep:]}"


def encodable(text: str) -> str:
    """Return `text` with a question mark for each surrogate, so that it can be encoded as UTF-8."""
    return text.encode(errors="replace").decode()


def for_program(text: str) -> str:
    """Return `text` as an argument that reaches a program in UTF-8, even in a locale that lacks its characters."""
    return os.fsdecode(text.encode(errors="replace"))


def listing(names: Sequence[str], most: int = 5) -> str:
    """Return the first names, separated by commas, and say how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def count(number: int, noun: str) -> str:
    """Return the number with its noun, as in `1 task` or `2 tasks`."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def did_you_mean(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """Return a sentence that suggests the closest known name, or an empty string if none is close."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=likeness)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""


def argument(word: str) -> str:
    """Return `word` as the last argument of a command that the user will paste."""
    quoted = shlex.quote(word)
    return f"-- {quoted}" if word.startswith("-") else quoted


def span(seconds: float) -> str:
    """Return a duration, as in `1.5s`, `2m05s` or `1h30m`."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def size(number: float) -> str:
    """Return a number of bytes in the largest unit that fits, up to GiB."""
    for unit in ("B", "KiB", "MiB"):
        if number < 1024:
            return f"{number:.0f} {unit}"
        number /= 1024
    return f"{number:.1f} GiB"


def dollars(amount: float) -> str:
    """Return an amount of money. One of less than ten cents keeps two significant digits."""
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    if amount >= 0.0001:
        return f"${amount:.2g}"
    return "<$0.0001"


def about_dollars(amount: float) -> str:
    """Return an estimate of an amount of money, as a sentence would give it."""
    if 0 < amount < 0.0001:
        return "less than $0.0001"
    return f"about {dollars(amount)}"
