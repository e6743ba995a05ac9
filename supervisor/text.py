"""Keeping other people's text harmless and short."""

import difflib
import json
import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, text-direction overrides, and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Where a command of GitHub Actions, Azure Pipelines or TeamCity would begin.
_WORKFLOW = re.compile(r"(?im)^[^\S\n]*:(?=:)|##(?=\[|vso\[|teamcity\[)")


def plain(text: str) -> str:
    """`text` with nothing left in it that a terminal or a CI runner would act on."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    text = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _WORKFLOW.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text


def in_margin(text: str) -> str:
    """Marked on the left, so that no line of it can pass for Ramet's own or for a CI command."""
    return textwrap.indent(plain(text), "  | ", lambda _: True)


def json_text(value: object, **options: Any) -> str:
    """A runner finds its older commands anywhere in a line, even inside JSON."""
    return re.sub(r"(?i)##(?=\[|vso\[|teamcity\[)", r"#\\u0023", json.dumps(value, **options))


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(plain(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 3] + "..."


def tail(text: str, lines: int = 20) -> str:
    return "\n".join(text.rstrip().split("\n")[-lines:])[-200 * lines :]


def clipped(text: str, keep: int = 16_000) -> str:
    omitted = len(text) - 2 * keep
    return f"{text[:keep]}\n[... {omitted} characters omitted ...]\n{text[-keep:]}" if omitted > 0 else text


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def listing(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence to append, or nothing if no name is close."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, 1, likeness)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""


def argument(word: str) -> str:
    """`word` as the last argument of a command that the user will paste."""
    return ("-- " if word.startswith("-") else "") + shlex.quote(word)


def span(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if number < 1024:
            return f"{number:.0f} {unit}"
        number /= 1024
    return f"{number:.1f} GiB"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.2g}" if amount >= 1e-4 else "<$0.0001"
