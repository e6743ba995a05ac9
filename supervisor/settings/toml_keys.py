"""Finding dotted keys that are too long to parse. tomllib's time and memory grow with the square of a key's parts."""

import re
import tomllib
from typing import Any

_MAX_PARTS = 64
# This bounds the squares of all keys together. It allows for 250,000 keys of four parts.
_MAX_COST = 4_000_000

# Closing quotes are optional and nothing backtracks, so that the scan is linear on broken text too.
_PART = r"""(?:[A-Za-z0-9_-]++|"(?:[^"\\\n]++|\\.)*+"?+|'[^'\n]*+'?+)"""
_TOKEN = "|".join([
    r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+"{0,5}',
    r"'''(?:[^']++|'(?!''))*+'{0,5}",
    r"#[^\n]*+",
    rf"(?P<key>{_PART}(?:[ \t]*+\.[ \t]*+{_PART}){{2,{_MAX_PARTS}}}+)",
    _PART,
])  # fmt: skip


class KeyTooLong(ValueError):
    """A document's dotted keys are over a limit. The text says where."""


def load_toml(text: str) -> dict[str, Any]:
    """Do as `tomllib.loads` does, but raise `KeyTooLong` for a text that is not safe to parse."""
    require_short_keys(text)
    return tomllib.loads(text)


def require_short_keys(text: str) -> None:
    """Raise `KeyTooLong` unless the text is safe to hand to tomllib."""
    if text.count(".") < _MAX_PARTS:
        return
    cost = 0
    for token in re.finditer(_TOKEN, text):
        if token["key"] is None:
            continue
        parts = len(re.findall(_PART, token["key"]))
        cost += parts * parts
        if parts > _MAX_PARTS or cost > _MAX_COST:
            line = text.count("\n", 0, token.start()) + 1
            if parts > _MAX_PARTS:
                raise KeyTooLong(f"the key in line {line} is nested more than {_MAX_PARTS} deep, which is the limit")
            raise KeyTooLong(f"by line {line} it has too many keys with many dots. Group them in tables")
