"""The words of a command, as far as they are known before it runs, and whether a rule matches them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

_BARE = re.compile(
    r"""'(?P<raw>[^']*)'|\$'(?P<ansi>(?:[^'\\]|\\.)*)'|(?P<quote>\$?")|\\(?P<escaped>.)"""
    r"|(?P<value>\$(?:\w+|\{[^{}]*\}|[-@*#?$!({\[]))|(?P<path>^~[\w+-]*|[<>]\()"
    r"|(?P<glob>[*?(]|\[.{1,200}\]|\{(?=.{0,2000}?(?:,|\.\.)).*\})|.",
    re.DOTALL,
)
_QUOTED = re.compile(
    r"""(?P<quote>")|\\(?P<escaped>["$`\\])|(?P<value>\$(?:\w+|\{[^{}]*\}|[-@*#?$!({\[]))|[^"$\\]+|.""", re.DOTALL
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,3}|c.|.)", re.DOTALL)
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
# Any other program's flag may or may not take the next word as its value.
GIT_VALUE_FLAGS = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}


@dataclass(frozen=True)
class Word:
    text: str  # without its quotes; expansions stay as they were written
    source: str
    literal: bool = True
    head: str = ""  # what a word that is not literal certainly starts with
    tail: str = ""  # and ends with
    many: bool = False  # it may become several words, or none
    splits: bool = False  # and those after the first may be anything

    def could_be(self, text: str) -> bool:
        return text == self.text if self.literal else text.startswith(self.head) and text.endswith(self.tail)

    @property
    def could_hide_flag(self) -> bool:
        return not self.literal and (self.splits or self.head[:1] in ("", "-"))

    @property
    def basename(self) -> str | None:
        known = self.literal or ("/" in self.tail and not self.many)
        return (self.text if self.literal else self.tail).rpartition("/")[2] if known else None


ANYTHING = Word("$@", '"$@"', literal=False, many=True, splits=True)


def literal(text: str) -> Word:
    return Word(text, shlex.quote(text))


def read_word(source: str) -> Word:
    text, at, quoted = "", 0, False
    head: str | None = None
    end, many, splits = 0, False, False
    while found := (_QUOTED if quoted else _BARE).match(source, at):
        at, kind = found.end(), found.lastgroup
        if kind == "quote":
            quoted = not quoted
        elif kind == "ansi":
            text += _ESCAPE.sub(_unescape, found["ansi"]).partition("\0")[0]
        elif kind in ("value", "path", "glob"):
            if head is None:
                head = "/" if kind == "path" and not text else text
            text += found[0]
            # Where `$(` closes is not tracked, so nothing after it is certain, nor whether it is quoted.
            unclosed = found[0][-1] in "({["
            end = len(source) if unclosed else max(end, len(text))
            many |= kind == "glob"
            splits |= kind == "value" and (not quoted or "@" in found[0] or (unclosed and '"' in source[at:-1]))
        else:
            text += found[kind or 0]
    if head is None:
        return Word(text, source)
    return Word(text, source, False, head, "" if splits else text[end:], many or splits, splits)


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567":
        return chr(int(code, 8) % 256)
    if len(code) > 1:
        return chr(ord(code[1]) % 32 if code[0] == "c" else min(int(code[1:], 16), 0x10FFFF))
    return _LETTERS.get(code, found[0])


class Match(IntEnum):
    NO = 0
    MAYBE = 1  # it depends on a word that is not known until the command runs
    YES = 2


def starts_with(rule: Sequence[str], argv: Sequence[Word]) -> bool:
    """How allow rules match: word for word."""
    return len(rule) <= len(argv) and all(
        word.text == wanted and (word.literal or (word.source == wanted and wanted.startswith("~/")))
        for wanted, word in zip(rule, argv, strict=False)
    )


def resembles(rule: Sequence[str], argv: Sequence[Word]) -> Match:
    """How deny and ask rules match: by basename, past global flags, and with the rule's own flags in any order."""
    if not argv:
        return Match.NO
    program, arguments = rule[0].rpartition("/")[2], argv[1:]
    if argv[0].basename is None and argv[0].many:
        return Match.MAYBE
    if argv[0].basename not in (None, program):
        return Match.NO
    flags = [word for word in rule[1:] if _is_flag(word)]
    operands = [word for word in rule[1:] if not _is_flag(word)]
    return min(
        Match.YES if argv[0].basename else Match.MAYBE,
        _operands(program, operands, flags, arguments),
        *(_flag(program, flag, arguments) for flag in flags),
    )


def _is_flag(text: str) -> bool:
    return text.startswith("-") and len(text) > 1


def _operands(program: str, wanted: list[str], flags: list[str], arguments: Sequence[Word]) -> Match:
    """Follows each way to read the arguments. A reading is how many operands it has matched, and how surely."""
    readings, best, previous = {(0, Match.YES)}, Match.NO, ""
    for word in arguments:
        after_flag = _is_flag(previous) and "=" not in previous and previous != "--"
        following = set()
        for count, sure in readings:
            if count == len(wanted):
                following.add((count, sure))
                continue
            git_global = program == "git" and count == 0 and previous not in flags
            is_value = git_global and previous in GIT_VALUE_FLAGS
            skipped = (is_value if git_global else after_flag) or (word.text if word.literal else word.head).startswith(
                ("-", "+")
            )
            if skipped:
                following.add((count, sure))
            if is_value and previous == "-c" and word.text.lower().startswith("alias."):
                best = Match.MAYBE
            if not word.literal and (word.could_be("-") or (word.many and (skipped or word.could_be(wanted[count])))):
                best = best if is_value and not word.many else Match.MAYBE
            if not is_value and word.could_be(wanted[count]):
                following.add((count + 1, sure if word.literal else Match.MAYBE))
            # A rule may name `~` or `*`, and means the same spelling in a command.
            if not is_value and word.text == wanted[count]:
                following.add((count + 1, sure))
            if previous != "--" and word.text.partition("=")[::2] in [(flag, wanted[count]) for flag in flags]:
                following.add((count + 1, sure))
        readings, previous = following, word.text
    return max([best, *(sure for count, sure in readings if count == len(wanted))])


def _flag(program: str, flag: str, arguments: Sequence[Word]) -> Match:
    texts = [word.text for word in arguments]
    if flag in texts and flag == "--":
        return Match.YES
    before = texts.index("--") if "--" in texts and program in ("rm", "git") else len(texts)
    texts = texts[:before]
    joined = [f"{first}={second}" for first, second in pairwise(texts)]
    if flag in texts or flag in joined or any(text.startswith(f"{flag}=") for text in texts):
        return Match.YES
    if program != "find" and re.fullmatch(r"-\w+", flag):
        letters = "".join(found[1] for text in texts if (found := re.match(r"-(\w+)", text)))
        if set(flag[1:]) <= set(letters):
            return Match.YES
    # `*.pyc` and "$dir/x" are file names, whatever they start with.
    hidden = any(word.could_hide_flag and not re.search("[./]", word.tail) for word in arguments[:before])
    return Match.MAYBE if hidden else Match.NO
