"""Who owns a file, by GitHub's rules for CODEOWNERS.

A pattern is matched name by name, against all the positions that a path can have reached, so none takes long.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.merging import FILE_MODES
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.textfile import decode

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # in the order in which GitHub looks
_MAX_BYTES = 3 << 20

_LINE_END = re.compile(r"\r\n?|\n")
_WORD = re.compile(r"(?:\\.?|[^ \t\\])+")
_ESCAPE = re.compile(r"\\(.)")
_OWNER = re.compile(r"@[\w-]+(?:/[\w.-]+)?|[\w.%+'-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_OWNER_AFTER_ODD_SPACE = re.compile(r"[^\S \t]@")

Owners = frozenset[str]  # in lower case, since GitHub's names have none


class _Invalid(Exception):
    """GitHub skips this line. The text says why."""


@dataclass(frozen=True)
class _Name:
    """What a pattern has between two slashes: a name, or else a pattern for `fnmatch`."""

    text: str
    is_literal: bool

    def matches(self, name: str) -> bool:
        return name == self.text if self.is_literal else fnmatchcase(name, self.text)


_ANY_NAME = _Name("*", is_literal=False)
_ANY_FOLDERS = _Name("**", is_literal=False)


@dataclass(frozen=True, kw_only=True)
class _Rule:
    line: int
    names: tuple[_Name, ...]
    owners: Owners

    def matches(self, path: Sequence[str]) -> bool:
        reached = {0}
        for name in self.names:
            if name is _ANY_FOLDERS:
                reached = set(range(min(reached), len(path) + 1))
            else:
                reached = {index + 1 for index in reached if index < len(path) and name.matches(path[index])}
            if not reached:
                return False
        return len(path) in reached


class CodeOwners:
    """The rules of one file. `skipped` says of each invalid line what is wrong with it."""

    def __init__(self, text: str) -> None:
        self.skipped: list[str] = []
        # A file may have tens of thousands of rules, so each is kept under a name that a path must have to match it.
        self._rules: dict[str | None, list[_Rule]] = defaultdict(list)
        for number, line in enumerate(_LINE_END.split(text), 1):
            try:
                rule = _parse_line(number, line)
            except _Invalid as problem:
                self.skipped.append(f"line {number} {problem}")
                continue
            if rule:
                literals = [name.text for name in rule.names if name.is_literal]
                self._rules[literals[-1] if literals else None].append(rule)

    def of(self, path: str) -> Owners:
        """Return the owners of the last rule that matches the file. There are none if no rule does."""
        names = path.split("/")
        candidates = [rule for name in {None, *names} for rule in self._rules.get(name, ())]
        candidates.sort(key=lambda rule: rule.line, reverse=True)
        return next((rule.owners for rule in candidates if rule.matches(names)), frozenset())


def read_codeowners(repo: Repository, commit: str, branch: str) -> tuple[str, CodeOwners]:
    """Return the path and the rules of the file that GitHub would use. `branch` names `commit` to the user."""
    files = {}
    for row in repo.git("ls-tree", "--long", "-z", "--full-tree", commit, "--", *PLACES).fields:
        info, path = row.split("\t", 1)
        mode, _kind, blob, size = info.split()
        if mode in FILE_MODES:
            files[path] = (blob, int(size))
    found = next((place for place in PLACES if place in files), None)
    if found is None:
        raise BadInput(
            f"--split owners needs a CODEOWNERS file, and {branch} has none in .github/, at the top or in docs/. "
            "GitHub reads it from the base branch, so add it there, or fetch that. Or use --split tasks."
        )
    blob, length = files[found]
    if length >= _MAX_BYTES:
        raise BadInput(f"{found} on {branch} is not under 3 MB, so GitHub ignores it. Shorten it with wildcards.")
    return found, CodeOwners(decode(repo.git("cat-file", "blob", blob).out, errors="replace"))


def _parse_line(number: int, line: str) -> _Rule | None:
    words = []
    for word in _WORD.findall(line):
        if word.startswith("#"):
            break
        words.append(word)
    if not words:
        return None
    pattern, *owners = words
    if _OWNER_AFTER_ODD_SPACE.search(pattern):
        raise _Invalid("has neither a plain space nor a tab before its owner")
    names = _parse_pattern(pattern)
    if not all(map(_OWNER.fullmatch, owners)):
        raise _Invalid("has an owner that is not @user, @org/team or an email address")
    return _Rule(line=number, names=names, owners=frozenset(owner.lower() for owner in owners))


def _parse_pattern(pattern: str) -> tuple[_Name, ...]:
    """Return the names that a file's whole path must match."""
    _require_valid(pattern)
    names = [_parse_name(text) for text in pattern.removeprefix("/").removesuffix("/").split("/")]
    if "/" not in pattern.removesuffix("/"):
        names.insert(0, _ANY_FOLDERS)
    if pattern.endswith("/") and names[-1] is _ANY_FOLDERS:
        names.append(_ANY_NAME)
    if pattern.endswith("/") or names[-1] is _ANY_FOLDERS:
        return (*names, _ANY_NAME, _ANY_FOLDERS)
    # Unlike in .gitignore, `docs/*` does not reach into the folders that it matches.
    if names[-1] == _ANY_NAME:
        return tuple(names)
    return (*names, _ANY_FOLDERS)


def _require_valid(pattern: str) -> None:
    unescaped = _ESCAPE.sub("_", pattern)
    if pattern.startswith("!"):
        raise _Invalid("negates with !")
    if pattern.startswith("\\#"):
        raise _Invalid("escapes a leading #")
    if "[" in unescaped or "]" in unescaped:
        raise _Invalid("has a range in [ ]")
    if "***" in unescaped:
        raise _Invalid("has three stars in a row")
    if "\\" in unescaped:
        raise _Invalid("ends in a backslash")


def _parse_name(text: str) -> _Name:
    if text == "**":
        return _ANY_FOLDERS
    if not set("*?").intersection(_ESCAPE.sub("", text)):
        return _Name(_ESCAPE.sub(r"\1", text), is_literal=True)
    return _Name(_ESCAPE.sub(_for_fnmatch, text), is_literal=False)


def _for_fnmatch(escape: re.Match[str]) -> str:
    return f"[{escape[1]}]" if escape[1] in "*?[" else escape[1]
