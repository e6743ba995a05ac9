"""The words of a bash command, as far as they are known before it runs.

A word without expansions is "literal", and its text is certain. Of any other word, only the text before its first
expansion and after its last one is known, and it may turn into several words.
"""

import re
import shlex

from msgspec import Struct

# The pieces of a word outside double quotes, and inside them. The name of the group that matches tells the kind.
_UNQUOTED_PIECE = re.compile(
    r"""'(?P<raw>[^']*)'|\$'(?P<ansi>(?:[^'\\]|\\.)*)'|(?P<quote>\$?")|\\(?P<escaped>.)"""
    r"|(?P<value>\$(?:\w+|\{[^{}]*\}|[-@*#?$!({\[]))|(?P<path>^~[\w+-]*|[<>]\()"
    r"|(?P<glob>[*?(]|\[.{1,200}\]|\{(?=.{0,2000}?(?:,|\.\.)).*\})|.",
    re.DOTALL,
)
_QUOTED_PIECE = re.compile(
    r"""(?P<quote>")|\\(?P<escaped>["$`\\])|(?P<value>\$(?:\w+|\{[^{}]*\}|[-@*#?$!({\[]))|[^"$\\]+|.""", re.DOTALL
)
# The escapes of a string that is written as $'...'.
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,3}|c.|.)", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class Word(Struct, frozen=True):
    """One word of a command, with what is known about its value."""

    text: str  # without its quotes; expansions stay as they were written
    source: str  # as it was written
    literal: bool = True
    head: str = ""  # what a word that is not literal certainly starts with
    tail: str = ""  # what it certainly ends with
    many: bool = False  # it may become several words, or none
    splits: bool = False  # it may become several words, and those after the first may be anything

    def could_be(self, text: str) -> bool:
        """Return whether the word may have this value when the command runs."""
        if self.literal:
            return text == self.text
        return text.startswith(self.head) and text.endswith(self.tail)

    @property
    def known_start(self) -> str:
        """The text that the word certainly starts with."""
        return self.text if self.literal else self.head

    @property
    def could_hide_flag(self) -> bool:
        """Whether an expansion in the word may produce a flag."""
        return not self.literal and (self.splits or self.head[:1] in ("", "-"))

    @property
    def basename(self) -> str | None:
        """The part after the word's last slash, or None if that is not known."""
        if self.literal:
            return self.text.rpartition("/")[2]
        if "/" in self.tail and not self.many:
            return self.tail.rpartition("/")[2]
        return None


# It stands for any number of words about which nothing is known.
ANYTHING = Word("$@", '"$@"', literal=False, many=True, splits=True)


def literal(text: str) -> Word:
    """Return the word whose value is exactly `text`."""
    return Word(text, shlex.quote(text))


def is_system_program(word: Word) -> bool:
    """Return whether a word certainly names a program on the PATH or in a system folder."""
    return word.literal and bool(re.fullmatch(r"((/usr)?/bin/)?[^/]+", word.text))


def read_word(source: str) -> Word:
    """Return what can be known about a word from the way it is written."""
    text = ""
    position = 0
    quoted = False
    head: str | None = None  # set at the first expansion
    tail_start = 0
    globs = False
    splits = False
    while found := (_QUOTED_PIECE if quoted else _UNQUOTED_PIECE).match(source, position):
        position = found.end()
        kind = found.lastgroup
        if kind == "quote":
            quoted = not quoted
        elif kind == "ansi":
            # Bash ends such a string at a NUL.
            text += _ESCAPE.sub(_unescape, found["ansi"]).partition("\0")[0]
        elif kind in ("value", "path", "glob"):
            if head is None:
                head = "/" if kind == "path" and not text else text
            text += found[0]
            # Where `$(` closes is not tracked, so nothing after it is certain, nor whether it is quoted.
            unclosed = found[0][-1] in "({["
            tail_start = len(source) if unclosed else max(tail_start, len(text))
            if kind == "glob":
                globs = True
            elif kind == "value" and (not quoted or "@" in found[0] or (unclosed and '"' in source[position:-1])):
                splits = True
        else:
            text += found[kind or 0]
    if head is None:
        return Word(text, source)
    tail = "" if splits else text[tail_start:]
    return Word(text, source, literal=False, head=head, tail=tail, many=globs or splits, splits=splits)


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567":
        return chr(int(code, 8) % 256)
    if len(code) == 1:
        return _SIMPLE_ESCAPES.get(code, found[0])
    if code[0] == "c":  # a control character
        return chr(ord(code[1]) % 32)
    return chr(min(int(code[1:], 16), 0x10FFFF))
