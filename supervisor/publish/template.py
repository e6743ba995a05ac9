"""Finding the repository's pull request template, and putting the parts of a body under its headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from markdown_it import MarkdownIt

from ramet.supervisor.git.merging import FILE_MODES
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.textfile import decode

_FOLDERS = (".github", "", "docs")  # in the order in which GitHub looks
_NAME = re.compile(r"(?i)pull[_-]request[_-]template(?:\.(?:md|markdown|txt))?")
_MAX_BYTES = 40_000  # a longer one would leave no room in a body

_FRONT_MATTER = re.compile(r"(?s)\A---\n\w+:.*?\n---\n")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_BOLD_LINE = re.compile(r"(?:[-*] )?[^\w*]*(\*\*|__)(?P<text>.+?)\1(?::.*|\W*|\s*\(.*\)\W*)")
_LABEL_LINE = re.compile(r"(?P<text>\w[\w ]{0,30}):")

_OWN_HEADINGS = {"what": "What changed", "why": "Why", "checked": "How it was checked", "review": "For the reviewer"}
_ASKS_FOR = {
    "checked": re.compile(r"(?i)\btest|\bverif|\bvalidat|\bQA\b|\bchecked\b"),
    "review": re.compile(r"(?i)\breview|\bnotes?\b|\badditional\b|\banything else\b|\bother information\b|\brisks?\b"),
    "why": re.compile(r"(?i)\bwhy\b|\b(?:motivation|context|rationale|reasons?|background|purpose|problem)\b"),
    "what": re.compile(r"(?i)\bwhat\b|\b(?:summary|description|describe|changes|changed|overview|solution)\b"),
}
_ASKS_FOR_OTHER_THINGS = re.compile(
    r"(?i)\b(?:types?|kind|check ?list|screenshots?|breaking|release|changelog|user-facing|related|current)\b"
)


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The parts of a body, each as Markdown without a heading. One that is empty is left out."""

    what: str
    why: str
    checked: str
    review: str


class _Heading(NamedTuple):
    text: str
    level: int  # 7 for a line that only serves as a heading
    start: int
    end: int  # the line after it


def find_template(repo: Repository, commit: str) -> str:
    """Return the text of the template in `commit`, or an empty text if it has none. This blocks."""
    top = _entries(repo, commit)
    folders = []
    for name in _FOLDERS:
        trees = [entry.id for entry in top if entry.is_folder and entry.name.lower() == name]
        folders += [_entries(repo, tree) for tree in trees] if name else [top]
    named = [entry for folder in folders for entry in folder if _NAME.fullmatch(entry.name)]
    files = [entry for entry in named if not entry.is_folder]
    # GitHub takes none of a folder's templates by itself, so one is taken only if there is no choice to make.
    for folder in (entry for entry in named if entry.is_folder):
        choices = [entry for entry in _entries(repo, folder.id) if not entry.is_folder]
        files += choices if len(choices) == 1 else [entry for entry in choices if _NAME.fullmatch(entry.name)]
    if not files:
        return ""
    data = repo.git("cat-file", "blob", files[0].id).out
    return decode(data, errors="replace") if len(data) <= _MAX_BYTES else ""


class _Entry(NamedTuple):
    name: str
    id: str
    is_folder: bool


def _entries(repo: Repository, tree: str) -> list[_Entry]:
    """Return the ordinary files and the folders in a tree."""
    entries = []
    for row in repo.git("ls-tree", "-z", tree).fields:
        info, name = row.split("\t", 1)
        mode, kind, object_id = info.split()
        if kind == "tree" or mode in FILE_MODES:
            entries.append(_Entry(name, object_id, is_folder=kind == "tree"))
    return entries


def fill_in(template: str, parts: Parts) -> str:
    """Return the template with each part under the heading that asks for it. Nothing of the template is changed.

    A part for which it has no heading gets one of its own.
    """
    text = _FRONT_MATTER.sub("", re.sub(r"\r\n?", "\n", template)).strip("\n")
    lines = text.split("\n")
    # With its comments blanked out, each line keeps its number.
    visible = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text).split("\n")
    headings = _headings(visible)
    places = _places(headings, visible)
    if "what" in places or "why" in places:
        places.setdefault("what", places.get("why") or places["what"])
        places.setdefault("why", places["what"])

    insertions: dict[int, list[str]] = {}
    position = 0  # where a part goes that has no heading: after the section of the part before it
    for name in (field.name for field in fields(Parts)):
        part = getattr(parts, name)
        if heading := places.get(name):
            insertions.setdefault(_after_comments(heading, lines, visible), []).append(part)
            position = next((later.start for later in headings if _ends(heading, later)), len(lines))
        elif part:
            insertions.setdefault(position, []).append(f"{_own_heading(name, list(places.values()))}\n\n{part}")

    pieces = []
    start = 0
    for position, inserted in sorted(insertions.items()):
        pieces += ["\n".join(lines[start:position]).strip("\n"), *inserted]
        start = position
    pieces.append("\n".join(lines[start:]).strip("\n"))
    return "\n\n".join(piece for piece in pieces if piece.strip())


def _headings(lines: Sequence[str]) -> list[_Heading]:
    """Return the headings, and the bold lines that serve as such. Without either, a line like `Summary:` does."""
    tokens = MarkdownIt().parse("\n".join(lines))
    headings = []
    labels = []
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            headings.append(_Heading(tokens[index + 1].content, int(token.tag[1]), *token.map))
        elif token.type == "paragraph_open" and token.map:
            for number in range(*token.map):
                if bold := _BOLD_LINE.fullmatch(lines[number].strip()):
                    headings.append(_Heading(bold["text"], 7, number, number + 1))
                elif label := _LABEL_LINE.fullmatch(lines[number].strip()):
                    labels.append(_Heading(label["text"], 7, number, number + 1))
    return headings or labels


def _places(headings: Sequence[_Heading], lines: Sequence[str]) -> dict[str, _Heading]:
    """Return the heading for each part that has one. A heading that only stands over others is the last choice."""

    def rank(index: int) -> tuple[bool, bool]:
        heading = headings[index]
        following = headings[index + 1 : index + 2]
        is_title = any(not _ends(heading, later) and not any(lines[heading.end : later.start]) for later in following)
        return is_title, heading.level == 7

    places: dict[str, _Heading] = {}
    for index in sorted(range(len(headings)), key=rank):
        text = headings[index].text
        asked = [name for name, pattern in _ASKS_FOR.items() if pattern.search(text)]
        if asked and not _ASKS_FOR_OTHER_THINGS.search(text):
            places.setdefault(asked[0], headings[index])
    return places


def _ends(heading: _Heading, later: _Heading) -> bool:
    """Return whether the section of `heading` is over where `later` stands."""
    return later.start > heading.start and later.level <= heading.level


def _after_comments(heading: _Heading, lines: Sequence[str], visible: Sequence[str]) -> int:
    """Return the number of the first line after the heading and the comments that explain it."""
    position = heading.end
    while position < len(lines) and not visible[position].strip():
        position += 1
    # A comment may end in a line that goes on with text, or never end.
    above = "\n".join(lines[:position])
    if above.rfind("<!--") > above.rfind("-->"):
        return heading.end
    return position


def _own_heading(name: str, used: Sequence[_Heading]) -> str:
    """Return a heading for the part, in the style of the template's."""
    level = used[0].level if used else 2
    return f"**{_OWN_HEADINGS[name]}**" if level == 7 else f"{'#' * level} {_OWN_HEADINGS[name]}"
