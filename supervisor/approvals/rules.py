"""Whether one of the user's rules matches a command.

The two kinds of rule err in opposite directions. An allow rule matches only a command that certainly starts with the
rule's words. A deny or ask rule matches every spelling that could mean the same command, and if that depends on a value
that is not known yet, the answer is "maybe".
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from ramet.supervisor.approvals.words import Word

# Git's global flags that take the next word as their value. For any other program, each flag may or may not take one.
_GIT_VALUE_FLAGS = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}


class Match(IntEnum):
    """How surely a rule matches. The surest is the greatest."""

    NO = 0
    MAYBE = 1  # it depends on a word that is not known until the command runs
    YES = 2


def starts_with(rule: Sequence[str], argv: Sequence[Word]) -> bool:
    """Match as an allow rule does: word for word."""
    return len(rule) <= len(argv) and all(_is_exactly(word, wanted) for wanted, word in zip(rule, argv, strict=False))


def _is_exactly(word: Word, wanted: str) -> bool:
    if word.literal:
        return word.text == wanted
    # The one expansion that a rule can allow is a path in the home folder.
    return wanted.startswith("~/") and word.text == wanted and word.source == wanted


def resembles(rule: Sequence[str], argv: Sequence[Word]) -> Match:
    """Match as a deny or ask rule does: by basename, past global flags, and with the rule's flags in any order."""
    if not argv:
        return Match.NO
    program = rule[0].rpartition("/")[2]
    command, *arguments = argv
    if command.basename is None and command.many:
        return Match.MAYBE
    if command.basename not in (None, program):
        return Match.NO
    flags = [word for word in rule[1:] if _is_flag(word)]
    operands = [word for word in rule[1:] if not _is_flag(word)]
    return min(
        Match.YES if command.basename else Match.MAYBE,
        _OperandSearch(program, operands, flags).run(arguments),
        *(_match_flag(program, flag, arguments) for flag in flags),
    )


def _is_flag(text: str) -> bool:
    return text.startswith("-") and len(text) > 1


class _Reading(NamedTuple):
    """One way to read the arguments so far."""

    matched: int  # how many of the rule's operands it has found
    certainty: Match


class _OperandSearch:
    """The search for a rule's operands, in order, among a command's arguments.

    It is not known which flags take a value, so the word after a flag may be that value or an operand. The search
    follows every reading at once.
    """

    def __init__(self, program: str, operands: list[str], flags: list[str]) -> None:
        self._program = program
        self._operands = operands
        self._flags = flags
        self._in_doubt = False  # some word could stand for all the remaining operands

    def run(self, arguments: Sequence[Word]) -> Match:
        readings = {_Reading(0, Match.YES)}
        previous = ""
        for word in arguments:
            readings = {following for reading in readings for following in self._advance(reading, previous, word)}
            previous = word.text
        outcomes = [reading.certainty for reading in readings if reading.matched == len(self._operands)]
        if self._in_doubt:
            outcomes.append(Match.MAYBE)
        return max(outcomes, default=Match.NO)

    def _advance(self, reading: _Reading, previous: str, word: Word) -> Iterator[_Reading]:
        """Yield each reading that `reading` can become with one more word."""
        if reading.matched == len(self._operands):
            yield reading
            return
        wanted = self._operands[reading.matched]
        if self._program == "git" and reading.matched == 0 and previous not in self._flags:
            is_value = previous in _GIT_VALUE_FLAGS
            may_be_value = is_value
        else:
            is_value = False
            may_be_value = _is_flag(previous) and "=" not in previous and previous != "--"
        may_skip = may_be_value or word.known_start.startswith(("-", "+"))

        defines_git_alias = is_value and previous == "-c" and word.text.lower().startswith("alias.")
        if defines_git_alias or _could_hide_operands(word, wanted, is_value=is_value, may_skip=may_skip):
            self._in_doubt = True

        found = _Reading(reading.matched + 1, reading.certainty)
        if may_skip:
            yield reading
        if not is_value and not word.literal and word.could_be(wanted):
            yield _Reading(found.matched, Match.MAYBE)
        # The word need not be literal: a rule may name `~` or `*`, and means the same spelling in a command.
        if not is_value and word.text == wanted:
            yield found
        # The rule `--flag value` also matches `--flag=value`.
        name, _, value = word.text.partition("=")
        if previous != "--" and name in self._flags and value == wanted:
            yield found


def _could_hide_operands(word: Word, wanted: str, *, is_value: bool, may_skip: bool) -> bool:
    """Return whether `word` may expand so that the operands stand in other places than they seem to."""
    if word.literal:
        return False
    if word.many:
        return may_skip or word.could_be("-") or word.could_be(wanted)
    return not is_value and word.could_be("-")


def _match_flag(program: str, flag: str, arguments: Sequence[Word]) -> Match:
    texts = [word.text for word in arguments]
    if flag == "--" and flag in texts:
        return Match.YES
    # For these two programs it is certain that no flag follows `--`.
    if program in ("rm", "git") and "--" in texts:
        end = texts.index("--")
        arguments = arguments[:end]
        texts = texts[:end]
    joined = [f"{first}={second}" for first, second in pairwise(texts)]
    if flag in texts or flag in joined or any(text.startswith(f"{flag}=") for text in texts):
        return Match.YES
    # Short flags can be bundled in any order, but find's flags are whole words.
    if program != "find" and re.fullmatch(r"-\w+", flag) and set(flag[1:]) <= _short_flags(texts):
        return Match.YES
    # `*.pyc` and "$dir/x" are file names, whatever they start with.
    hidden = any(word.could_hide_flag and not re.search("[./]", word.tail) for word in arguments)
    return Match.MAYBE if hidden else Match.NO


def _short_flags(texts: list[str]) -> set[str]:
    letters: set[str] = set()
    for text in texts:
        if found := re.match(r"-(\w+)", text):
            letters.update(found[1])
    return letters
