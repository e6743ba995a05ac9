"""An agent's words as GitHub's Markdown in which they read as prose, and link, mention, close and tick nothing."""

import re
import textwrap
from collections.abc import Sequence

from ramet.supervisor.text import plain, without_references
from ramet.supervisor.views.markdown import code, code_block

_CODE_SPAN = re.compile(r"`([^`\n]+)`")
# GitHub acts on these even after a backslash, so only code keeps them from it.
_ACTIVE = re.compile(r"(?i)@\w|#\d|GH-\d|://|www\.|<\S|&#?\w+;|:\w+:")
_AROUND_A_WORD = re.compile(r"""([("']*)(.*?)([.,;:!?)"']*)""")
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^\d*(?=[.)](?: |$))|^(?=[-+#>=])")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_FENCE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*|\Z)")
_CLOSABLE = re.compile(r"(?<=\s)#(?=\d)")
_MAX_CODE_SPAN = 300


def line(text: str, width: int) -> str:
    """Return the text as one line, which shows at most `width` characters of it."""
    parts = _CODE_SPAN.split(shortened(text, width))
    written = []
    for index, part in enumerate(parts):
        is_code = index % 2 == 1
        # A squash merge makes the body a commit message, in which even code can close an issue.
        if is_code and without_references(part) == part:
            written.append(code(part, _MAX_CODE_SPAN))
        elif is_code:
            written.append(" ".join(code(word, _MAX_CODE_SPAN) for word in part.split()))
        else:
            written.append(" ".join(map(_word, part.split(" "))))
    return _OPENS_A_BLOCK.sub(r"\g<0>\\", _joined(written))


def names(texts: Sequence[str], most: int) -> str:
    """Return the first of these ids, paths or tests as code, and say how many more there are."""
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(code(_CLOSABLE.sub(r"\g<0> ", text)) for text in texts[:most]) + more


def paragraphs(text: str, room: int, most: int) -> str:
    """Return the text's first paragraphs and list items: at most `most` of them, with `room` characters in all."""
    written = ""
    was_item = False
    for block in blocks(text)[:most]:
        if room <= 0:
            break
        item = _BULLET.match(block)
        if item:
            shown = f"- {line(block[item.end() :], max(room, 80))}"
        elif block.startswith("    "):
            shown = code_block(without_references(shortened(block, max(room, 80))))
        else:
            shown = line(block, max(room, 80))
        written += ("\n" if item and was_item else "\n\n") + shown
        was_item = bool(item)
        room -= len(block)
    return written.strip()


def blocks(text: str) -> list[str]:
    """Return the text's paragraphs and list items. Fenced code is left out, as it is mostly a program's output."""
    found: list[str] = []
    for paragraph in re.split(r"\n\s*\n", _FENCE.sub("", text)):
        for index, row in enumerate(paragraph.strip("\n").split("\n")):
            if index == 0 or _BULLET.match(row):
                found.append(row)
            else:
                found[-1] += f" {row.strip()}"
    return [block for block in found if block.strip()]


def without_bullet(block: str) -> str:
    item = _BULLET.match(block)
    return block[item.end() :] if item else block


def shortened(text: str, width: int) -> str:
    """Return the text as one line of at most `width` characters, cut between two words if it has any."""
    whole = " ".join(plain(text).split())
    short = textwrap.shorten(whole[: width * 2], width, placeholder=" \u2026", break_on_hyphens=False)
    return short if short.strip() != "\u2026" else whole[: width - 1] + "\u2026"


def _word(word: str) -> str:
    if not _ACTIVE.search(word):
        return _escaped(word)
    found = _AROUND_A_WORD.fullmatch(word)
    assert found
    before, middle, after = found.groups()
    return before + code(middle, _MAX_CODE_SPAN) + after


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _joined(parts: list[str]) -> str:
    """Join the parts, with a space where the backticks of two would run together."""
    text = ""
    for part in parts:
        if text.endswith("`") and part.startswith("`"):
            text += " "
        text += part
    return text
