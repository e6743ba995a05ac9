"""Taking secrets out of an export."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ramet.supervisor.record.fingerprints import SECRET_NAME

MASK = "[redacted]"
_SHORTEST_TO_CHASE = 8

# Each pattern's group `secret` is what goes. A quote may be escaped, since tool arguments are JSON within JSON.
_QUOTE = r"""\\*["']"""
_NAMED = rf"(?i:{SECRET_NAME})[\w.-]{{0,30}}(?:{_QUOTE})?\]?"
_BARE = r"""[^\s"'\\,;&()\[\]{}<>`]"""
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(?P<secret>-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]*PRIVATE "
        r"KEY[A-Z ]*-----|\Z))",
        rf"(?i:authorization)(?:{_QUOTE})?\]?[ \t]*[:=][ \t]*(?:{_QUOTE})?(?:[A-Za-z][\w-]{{2,20}} "
        rf")?(?P<secret>{_BARE}{{6,}})",
        rf"""(?i:cookie)(?:{_QUOTE})?[ \t]*:[ \t]*(?:{_QUOTE})?(?P<secret>[\w-]+=[^\n"'\\]+)""",
        r"\b(?i:bearer) (?P<secret>(?=[A-Za-z]*[^A-Za-z\s])[\w.~+/-]{12,}=*)",
        r"""://[^\s/:@"']{0,200}:(?P<secret>[^\s/"']{1,300})@""",
        rf"{_NAMED}(?:: ?\w+)?[ \t]*(?::=|=>|[:=])[ "
        rf"\t]*(?P<quote>{_QUOTE})(?!(?P=quote))(?P<secret>[^\n]{{1,500}}?)(?P=quote)",
        # Unquoted, a value is told from code such as `token = next(tokens)` by how it is written.
        rf"{_NAMED}=(?![=$])(?P<secret>{_BARE}++)(?![(\[])",
        rf"(?:{_NAMED}[ \t]*[:=][ \t]*|--[\w-]{{0,20}}(?i:{SECRET_NAME}) "
        rf")(?P<secret>(?={_BARE}*\d){_BARE}{{6,}}+)(?![(\[])",
        rf"(?m)(?i:passw(?:or)?d|passphrase|secret)[ \t]*:[ \t]+(?P<secret>{_BARE}{{6,}})[ \t]*(?:$|\\n|\")",
        _START + r"(?P<secret>(?:sk|rk)[-_](?=[\w-]*\d)[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
        r"|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}"
        r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    )
]
_NOT_SECRET = re.compile(
    r"None|null|nil|[Tt]rue|[Ff]alse|\[(key|redacted)\]|(self|this)\.\w+|[a-z_]*(token|secret|password|key)"
)


def redact(document: Any, known: Iterable[str], find_known: Callable[[str], Iterable[str]]) -> Any:
    """A value that is recognised as a secret in one place is removed from all the others too."""
    secrets = set(known)
    for text in set(_texts(document)):
        secrets.update(find_known(text))
        found = (text[start:end] for start, end in _spans(text))
        # A plain word that served as a password would take ordinary text with it.
        secrets.update(s for s in found if len(s) >= _SHORTEST_TO_CHASE and not re.fullmatch(r"[A-Za-z_. -]+", s))
    anywhere = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))) or "(?!)")
    return _rewrite(document, anywhere)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _PATTERNS:
        for found in pattern.finditer(text):
            if not _NOT_SECRET.fullmatch(found["secret"]):
                yield found.span("secret")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _rewrite(value: Any, anywhere: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {_rewrite(key, anywhere): _rewrite(item, anywhere) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rewrite(item, anywhere) for item in value]
    if not isinstance(value, str):
        return value
    pieces, position = [], 0
    for start, end in sorted([*_spans(value), *(found.span() for found in anywhere.finditer(value))]):
        if start >= position:
            pieces += [value[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, value[position:]])
