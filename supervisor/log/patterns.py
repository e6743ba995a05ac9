"""Telling a secret by its name or its shape."""

import re
from collections.abc import Iterator

SECRET_NAME = (
    r"secret|token(?!s|iz)|(?:api|auth|access)[_-]?tokens|passw(?:or)?d|passphrase|[_-]pass\b|pwd\b|credential"
    r"|(?:api|access|account|private|signing|auth|master|encryption|licen[cs]e)[_-]?key"
)
# A quote may be escaped, since tool arguments are JSON within JSON.
_QUOTE = r"""\\{0,7}["']"""
_NAME = rf"(?i:{SECRET_NAME})[\w.-]{{0,30}}"
_CLOSED = rf"(?:{_QUOTE})?\]?[ \t]*"
_BARE = r"""[^\s"'\\,;&()\[\]{}<>`]"""
_WORD = r"""[^\s"'\\]"""
_LINE_END = r"""[ \t]*(?:\r?$|\\[rn]|")"""
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_QUOTED = rf"[ \t]*(?P<quote>{_QUOTE})(?!(?P=quote))(?P<secret>[^\n]{{1,500}}?)(?P=quote)"
_BARE_WITH_A_DIGIT = rf"(?P<secret>(?={_BARE}{{0,60}}\d){_BARE}{{6,500}}+)(?![(\[])"
_KEY_BLOCK = "[A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"

# The group `secret` of each is what is removed. They are slow to compile, so that waits until they are used.
# Repeats that may end in no match are bounded, to keep the search linear.
_PATTERNS = (
    rf"(?s)(?P<secret>-----BEGIN {_KEY_BLOCK}.*?(?:-----END {_KEY_BLOCK}|\Z))",
    # Headers.
    rf"(?i:authorization){_CLOSED}[:=][ \t]*(?:{_QUOTE})?(?:[A-Za-z][\w-]{{2,20}} )?(?P<secret>{_BARE}{{6,}})",
    r"(?i:authorization): (?:Digest|OAuth|AWS4\S+) (?P<secret>[^\n]+)",
    rf"""(?i:cookie){_CLOSED}:[ \t]*(?:{_QUOTE})?(?P<secret>[\w-]+=[^\n"'\\]+)""",
    rf"-(?i:key|token|secret): (?P<secret>{_BARE}{{8,}})",
    r"\b(?i:bearer) (?P<secret>(?=[A-Za-z]*[^A-Za-z\s])[\w.~+/-]{12,}=*)",
    # Logins in addresses and commands.
    r"""://[^\s/:@"']{0,200}:(?!\d+/)(?P<secret>[^\s"']{1,300})@""",
    r"://(?P<secret>[\w-]{16,200})@",
    rf"""(?: -u|--user)[ =](?:{_QUOTE})?[\w.@-]{{1,100}}:(?P<secret>(?!\d+\b|\$){_WORD}+)""",
    rf"(?:\blogin \S+\s+|^[ \t]*)password[ \t]+(?P<secret>{_WORD}{{4,}})(?:{_LINE_END}| machine| account)",
    # Calls, fields and flags.
    rf"\({_QUOTE}\w{{0,30}}?{_NAME}{_QUOTE},{_QUOTED}",
    rf"{_QUOTE}auth{_QUOTE}:{_QUOTED}",
    rf"--[\w-]{{0,20}}{_NAME} {_BARE_WITH_A_DIGIT}",
    rf"{_WORD_START}(?:ENV|setenv) \w{{0,30}}?{_NAME} (?P<secret>{_WORD}+)",
    # Any other key counts only if its value looks random.
    rf"[_-](?i:key){_CLOSED}[:=][ \t]*(?:{_QUOTE})?"
    rf"(?P<secret>(?=[A-Za-z+/]{{0,60}}\d)[A-Za-z0-9+/]{{20,}}+=*)(?![\w-])",
    _WORD_START + r"(?P<secret>(?:sk|rk)[-_](?=[\w-]{0,60}\d)[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|(?:npm|hf)_[A-Za-z0-9]{30,}"
    r"|pypi-[\w-]{40,}|eyJ[\w-]{8,500}\.eyJ[\w-]{8,}\.[\w-]*)",
)
# The search for a name is slow, so it is made once, and these are tried only where one begins.
_NAME_START = re.compile(f"(?={SECRET_NAME})".encode())
_ASSIGNMENTS = (
    # With quotes or tags.
    rf"{_NAME}{_CLOSED}(?:: ?\w+ ?)?(?::=|=>|[:=]){_QUOTED}",
    rf"{_NAME}>(?P<secret>[^<\n]{{1,500}})</",
    # Without quotes, a value is told from code such as `token = next(tokens)` by how it is written.
    rf"(?=[A-Z_]{{3}}){_NAME}(?<![a-z])=(?![=$/])(?P<secret>{_WORD}+)",
    rf"{_NAME}=(?![=$/])(?P<secret>{_BARE}{{1,500}}+)(?![(\[])",
    rf"{_NAME}[ \t]*[:=][ \t]*{_BARE_WITH_A_DIGIT}",
    rf"{_NAME}[ \t]*[:=][ \t]+(?P<secret>{_BARE}{{6,}}){_LINE_END}",
)
# Values that stand where a secret would, but are source code or a mask.
_NOT_A_SECRET = re.compile(
    r"None|null|nil|[Tt]rue|[Ff]alse|string|\[key\]|(self|this|args|config)\.[\w.]+|[a-z_]*(token|secret|password|key)"
)


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each part of `text` that looks like a secret."""
    for found in _matches(text):
        if not _NOT_A_SECRET.fullmatch(found["secret"]):
            yield found.span("secret")


def _matches(text: str) -> Iterator[re.Match[str]]:
    for pattern in _PATTERNS:
        yield from re.finditer(pattern, text, re.MULTILINE)
    # This has one byte for each character, whereas `str.lower` can change a text's length.
    lowered = text.encode("ascii", errors="replace").lower()
    starts = [name.start() for name in _NAME_START.finditer(lowered)]
    if not starts:
        return
    for pattern in _ASSIGNMENTS:
        assignment = re.compile(pattern, re.MULTILINE)
        end = 0
        for start in starts:
            if start >= end and (found := assignment.match(text, start)):
                end = found.end()
                yield found
