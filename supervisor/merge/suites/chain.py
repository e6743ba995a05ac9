"""Cutting a check into its stages, and putting it together again with some of them changed or left out.

A stage is what stands between `&&`, `;` or line ends. The stages inside `( ... )` and `bash -c '...'` count too.
Anything else, such as a pipeline, a loop or `a || b`, is one stage whose inside is not looked at.

When such a line fails, the stage that began last has failed. That is all that Ramet needs to know of the shell.
"""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ramet.supervisor import bash
from ramet.supervisor.approvals.words import Word, read_word
from ramet.supervisor.text import encodable

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_DEPTH = 4
_MAX_LENGTH = 20_000  # a line may come from a child's package.json
# Ramet puts a command of its own before each stage, which would change what these see. A here-document would be torn.
_NOT_TO_BE_CUT = re.compile(r"\$\{?[?_](?!\w)|PIPESTATUS|(?:^|[;&\n])\s*exit\s*(?:$|[;\n)])|<<")
_BLANK = r"(?:\s|\\\n|#[^\n]*(?:\n|\Z))*+"
_SEPARATOR = re.compile(rf"{_BLANK}(?:&&|;)?{_BLANK}")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
# These change the shell itself, or decide whether such a stage runs.
_SHELL_COMMANDS = frozenset({
    ".", "[", "alias", "cd", "declare", "eval", "export", "nvm", "popd", "pushd", "set", "shopt", "source", "test",
    "ulimit", "umask", "unset",
})  # fmt: skip


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of a check."""

    text: str
    words: tuple[Word, ...] = ()  # only a simple command has them. Its assignments come first.
    folder: str | None = None  # where it runs, from the top of the worktree, if that can be known
    shapes_shell: bool = False  # later stages may depend on what it does to the shell, as with `cd` or `export`


@dataclass(frozen=True, eq=False)
class Chain:
    """A line of stages, each with the separator before it."""

    text: str
    parts: Sequence[tuple[str, Stage | Chain]]
    shell: str | None = None  # the words before it, such as `bash -c`, if it is quoted. Otherwise it is in parentheses.

    def stages(self) -> Iterator[Stage]:
        for _, part in self.parts:
            if isinstance(part, Chain):
                yield from part.stages()
            else:
                yield part

    def chains(self) -> Iterator[Chain]:
        """Yield this chain, and all those inside it."""
        yield self
        for _, part in self.parts:
            if isinstance(part, Chain):
                yield from part.chains()

    def spell(self, text_of: Callable[[Stage], str | None]) -> str:
        """Return the line with another text for each stage. A stage that is given none is left out."""
        line = ""
        for separator, part in self.parts:
            text = part._enclosed(text_of) if isinstance(part, Chain) else text_of(part)
            if text and line:
                line += separator + text
            elif text:
                line = text
        return line

    def _enclosed(self, text_of: Callable[[Stage], str | None]) -> str | None:
        inside = self.spell(text_of)
        if not inside:
            return None
        if self.shell:
            return f"{self.shell} {shlex.quote(inside)}"
        return f"( {inside} )"


def parse_chain(line: str, folder: str | None = ".") -> Chain:
    """Return the stages of a line that starts in `folder`. If anything is in doubt, all of it is one stage."""
    return _parse(line, folder, shell=None, depth=0)


def is_assignment(word: Word) -> bool:
    return bool(_ASSIGNMENT.match(word.source))


def spelled(words: Sequence[Word], *more: str) -> str:
    """Return the words as they were written, followed by `more`, each as one literal argument."""
    return " ".join([*(word.source for word in words), *map(shlex.quote, more)])


def _parse(line: str, folder: str | None, *, shell: str | None, depth: int) -> Chain:
    # With `eval`, nothing in the line can reach what is put around the stage.
    uncut = Chain(line, [("", Stage(f"eval {shlex.quote(line)}", shapes_shell=True))], shell)
    if depth > _MAX_DEPTH or len(line) > _MAX_LENGTH or encodable(line) != line:
        return uncut
    source = line.encode()
    root = bash.parse(source)
    if root.has_error:
        return uncut
    spans = [span for node in root.named_children if node.type != "comment" for span in _spans(node)]
    parts: list[tuple[str, Stage | Chain]] = []
    position = 0
    for node, end in spans:
        separator = source[position : node.start_byte].decode()
        if not _SEPARATOR.fullmatch(separator):
            return uncut
        part = _read_part(source, node, end, folder, depth)
        in_this_shell = isinstance(part, Stage) or not part.shell
        if in_this_shell and _NOT_TO_BE_CUT.search(part.text):
            return uncut
        if isinstance(part, Stage):
            folder = _folder_after(part)
        parts.append((separator, part))
        position = end
    if not parts or not _SEPARATOR.fullmatch(source[position:].decode()):
        return uncut
    return Chain(line, parts, shell)


def _spans(node: Node) -> list[tuple[Node, int]]:
    """Return the node of each stage in a statement, with the offset at which the stage ends."""
    spans = []
    end = node.end_byte
    while True:
        # The parser hangs the last command's redirections on the whole list.
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            node = body
        elif node.type == "list" and any(child.type == "&&" for child in node.children):
            spans.append((node.children[-1], end))
            node = node.children[0]
            end = node.end_byte
        else:
            return [(node, end), *reversed(spans)]


def _read_part(source: bytes, node: Node, end: int, folder: str | None, depth: int) -> Stage | Chain:
    text = source[node.start_byte : end].decode()
    redirections = source[node.end_byte : end].decode().strip()
    if node.type == "subshell" and not redirections:
        return _parse(text[1:-1], folder, shell=None, depth=depth + 1)
    if node.type != "command":
        return Stage(text, folder=folder, shapes_shell=node.type not in ("pipeline", "subshell"))
    words = _words(source, node)
    program = next((word.text for word in words if not is_assignment(word)), "")
    shapes_shell = program in _SHELL_COMMANDS or [word.text for word in words[1:2]] == ["activate"]
    if redirections not in ("", "2>&1"):
        return Stage(text, folder=folder, shapes_shell=shapes_shell)
    if len(words) == 3 and program == "bash" and words[1].text == "-c" and words[2].literal and not redirections:
        return _parse(words[2].text, folder, shell="bash -c", depth=depth + 1)
    return Stage(text, words, folder, shapes_shell)


def _words(source: bytes, command: Node) -> tuple[Word, ...]:
    """Cut a command's words where bash cuts them. Return none if the parser may have misread it."""
    texts: list[str] = []
    position = command.start_byte
    for node in command.children:
        gap = source[position : node.start_byte]
        text = source[node.start_byte : node.end_byte].decode()
        position = node.end_byte
        if node.type.endswith("_redirect") or node.type == "subshell":
            return ()
        if texts and not gap:
            texts[-1] += text
        elif not texts or re.fullmatch(rb"(?:\\\n)*[ \t](?:[ \t]|\\\n)*", gap):
            texts.append(text)
        else:
            return ()
    return tuple(map(read_word, texts))


def _folder_after(stage: Stage) -> str | None:
    if not stage.shapes_shell or not re.search(r"\b(?:cd|pushd|popd)\b", stage.text):
        return stage.folder
    if stage.folder is None or len(stage.words) != 2:
        return None
    program, target = stage.words
    if program.text != "cd" or not target.literal or target.text.startswith("-"):
        return None
    return posixpath.normpath(posixpath.join(stage.folder, target.text))
