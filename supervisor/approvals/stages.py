"""Finding every simple command in a bash line."""

from __future__ import annotations

import functools
import re
import shlex
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ramet.supervisor import bash
from ramet.supervisor.approvals.rules import Word, read_word
from ramet.supervisor.approvals.spelling import MAX_DEPTH, Speller, TooComplex

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_PARSES = 6
# Spellings that the parser gets wrong. It sees a stand-in of the same length, and words are cut from the real text.
_MASKS = (
    (rb"<<<", b"<"),
    (rb"<>", b">"),
    (rb"(?<![^\s;&|(])0(?=[<>])", b"1"),
    (rb"(?<=\s)==(?=\s)", b"!="),
    (rb"(?<![^\s;&|(])\[(?=\s)", b"_"),
    (rb"""\$(?=["\s])(?<!\$\$)""", b"_"),
    (rb"(?<![^\s;&|(])(?:time(?: -p)?|coproc(?: \w+)?|!)(?= +(?:[{(!]|(?:for|while|until|if|case)\s))", b""),
)
_HARMLESS = re.compile(r"\d*(?:[<>]& ?(?:\d+-?|-)|&?(?:>>?|<) ?/dev/(?:null|stdout|stderr))")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


@dataclass(frozen=True)
class Redirect:
    operator: str
    target: Word

    @property
    def source(self) -> str:
        return f"{self.operator} {self.target.source}"

    @property
    def harmless(self) -> bool:
        return bool(_HARMLESS.fullmatch(self.source))


@dataclass(frozen=True)
class Stage:
    argv: tuple[Word, ...] = ()
    assignments: tuple[Word, ...] = ()
    redirects: tuple[Redirect, ...] = ()  # with those of the groups and wrappers around it
    upstream: tuple[tuple[Stage, ...], ...] = ()  # what each earlier part of its pipeline runs
    unparsed: str | None = None
    forks_itself: bool = False

    @property
    def program(self) -> str:
        return (self.argv[0].basename or "") if self.argv else ""

    @property
    def shown(self) -> str:
        if self.unparsed is not None:
            return self.unparsed
        plain = all(word.literal for word in self.argv)
        words = [shlex.quote(word.text) if plain else word.source for word in self.argv]
        redirects = [redirect.source for redirect in self.redirects if not redirect.harmless]
        return " ".join([*(word.source for word in self.assignments), *words, *redirects])


def find_stages(line: str) -> list[Stage]:
    """Whatever is in doubt comes back as an unparsed stage, beside the stages that could be made out."""
    # Bash never sees a NUL, and no text encoding carries a lone surrogate.
    clean = re.sub("[\0\ud800-\udfff]", "\ufffd", line)
    speller = Speller()
    try:
        walk = _Walk(speller.respell(clean, "", 0).encode())
    except TooComplex:
        return [Stage(unparsed=clean)]
    doubt = speller.doubt or walk.doubt or clean != line
    return [*walk.stages, Stage(unparsed=clean)] if doubt else walk.stages


class _Walk:
    def __init__(self, text: bytes) -> None:
        masked = text
        for pattern, stand_in in _MASKS:
            masked = re.sub(pattern, functools.partial(_padded, stand_in), masked)
        self._text, patched = text, bytearray(masked)
        # After a pipeline of three, the parser can run on past the end of a line. A `;` there stops it.
        for _ in range(_MAX_PARSES):
            root = bash.parse(bytes(patched))
            self.stages: list[Stage] = []
            self._overruns: list[int] = []
            self.doubt = root.has_error
            self._visit(root, Stage(), [], 0)
            if not self._overruns:
                return
            for at in self._overruns:
                patched[at] = ord(";")
        self.doubt = True

    def _source(self, first: Node, last: Node | None = None) -> str:
        return self._text[first.start_byte : (last or first).end_byte].decode(errors="replace")

    def _visit(self, node: Node, around: Stage, trailing: list[Node], depth: int) -> list[Stage]:
        """Returns the stages that write the node's output. `trailing` holds the redirections written after it."""
        if depth > 3 * MAX_DEPTH:
            raise TooComplex
        kind, children, depth = node.type, node.named_children, depth + 1
        if kind in ("redirected_statement", "function_definition") and (body := node.child_by_field_name("body")):
            first = len(self.stages)
            own = [child for child in children if child.type.endswith("_redirect")]
            output = self._visit(body, around, own + trailing, depth)
            if kind == "function_definition":
                name = self._source(children[0])
                if any(
                    s.program == name and s.upstream and s.upstream[-1][0].program == name for s in self.stages[first:]
                ):
                    self.stages.append(Stage(unparsed=self._source(node), forks_itself=True))
            return output
        if kind in ("list", "pipeline", "negated_command") and children:
            while kind == "list" and children[0].type == "list":
                children[:1] = children[0].named_children
            # The parser hangs the last command's redirections on the whole chain.
            for child in children:
                output = self._visit(child, around, trailing if child is children[-1] else [], depth)
                if kind == "pipeline" and output:
                    around = replace(around, upstream=(*output[-1].upstream, tuple(output)))
            return output
        if kind in ("command", "declaration_command", "unset_command"):
            return self._command([*node.children, *trailing], around, depth)
        if kind in ("variable_assignment", "file_redirect"):
            return self._command([node, *trailing], around, depth)
        if kind == "for_statement" and (variable := node.child_by_field_name("variable")):
            self.stages.append(Stage(assignments=(read_word(f"{self._source(variable)}=..."),)))
        if trailing:
            around = self._read(trailing, around, depth)
            self.doubt |= bool(around.argv)
        first = len(self.stages)
        if kind == "test_command":
            self._substitutions(node, depth)
        else:
            for child in children:
                self._visit(child, Stage() if kind in _SUBSTITUTIONS else around, [], depth)
            self.doubt |= not children and self._hides_command(node)
        if trailing and (kind == "test_command" or first == len(self.stages)):
            self.stages.append(around)
        return self.stages[first:]

    def _command(self, parts: list[Node], around: Stage, depth: int) -> list[Stage]:
        self.stages.append(self._read(parts, around, depth))
        return self.stages[-1:]

    def _read(self, parts: list[Node], around: Stage, depth: int) -> Stage:
        """Words are cut where bash cuts them: the parser splits some, and takes those after a redirection for files."""
        runs: list[tuple[Node, Node, bool]] = []  # first node, last node, and whether they are an operator
        for part in parts:
            self._substitutions(part, depth)
            redirect = part.type.endswith("_redirect")
            for node in part.children if redirect else [part]:
                operator = redirect and (not node.is_named or node.type == "file_descriptor")
                gap = self._text[runs[-1][1].end_byte : node.start_byte] if runs else b" "
                self.doubt |= node.type == "subshell"
                if b"\n" in gap:
                    self._overruns.append(node.start_byte - len(gap) + gap.index(b"\n"))
                if not gap and runs[-1][2] == operator and not (operator and runs[-1][1].type != "file_descriptor"):
                    runs[-1] = (runs[-1][0], node, operator)
                elif node.end_byte > node.start_byte:
                    runs.append((node, node, operator))
        argv: list[Word] = []
        assignments, redirects, pending = [], list(around.redirects), ""
        for first, last, operator in runs:
            source = self._source(first, last)
            if operator:
                masked = re.match(rb"<<<|<>", self._text[last.start_byte : last.start_byte + 3])
                pending = "" if source.endswith("-") else source[:-1] + masked[0].decode() if masked else source
            elif pending:
                redirects.append(Redirect(pending, read_word(source)))
                pending = ""
            elif not argv and re.match(r"[A-Za-z_]\w*(\[.*\])?\+?=", source):
                assignments.append(read_word(source))
            else:
                argv.append(read_word(source))
        return Stage(tuple(argv), tuple(assignments), tuple(redirects), around.upstream)

    def _substitutions(self, root: Node, depth: int) -> None:
        nodes = [root]
        while nodes:
            node = nodes.pop()
            if node.type in (*_SUBSTITUTIONS, "subshell"):
                self._visit(node, Stage(), [], depth)
            else:
                nodes += reversed(node.named_children)
                self.doubt |= not node.child_count and self._hides_command(node)

    def _hides_command(self, leaf: Node) -> bool:
        source = self._source(leaf)
        if leaf.type == "raw_string":
            return bool(re.match(r"'\w+\[[^\]\n]*(\$\(|`)", source))  # arithmetic runs what is in a subscript
        return leaf.type in ("word", "regex", "extglob_pattern", "comment") and bool(
            re.search(r"[$<>]\(|^#.*[;&|]", source)
        )


def _padded(stand_in: bytes, found: re.Match[bytes]) -> bytes:
    return stand_in.ljust(len(found[0]))
