"""Finding every simple command in a bash line. Each is called a stage.

The line is respelled (see `spelling.py`), parsed with tree-sitter, and then walked. The walk collects the commands of
lists, pipelines, loops, functions and substitutions alike, since any of them may run.

The parser does not always agree with bash, so the walk uses the tree only for the structure and cuts the words from the
text itself. Wherever it meets something that could hide a command, it sets `doubt`. The whole line is then added as
one more stage, marked as unparsed, which any rule might match.
"""

from __future__ import annotations

import functools
import re
import shlex
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor import bash
from ramet.supervisor.approvals.spelling import MAX_DEPTH, Speller, TooComplex
from ramet.supervisor.approvals.words import Word, read_word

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
_HARMLESS_REDIRECT = re.compile(r"\d*(?:[<>]& ?(?:\d+-?|-)|&?(?:>>?|<) ?/dev/(?:null|stdout|stderr))")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[.*\])?\+?=")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


class Redirect(Struct, frozen=True):
    """A redirection, such as `2> errors.log`."""

    operator: str
    target: Word

    @property
    def source(self) -> str:
        return f"{self.operator} {self.target.source}"

    @property
    def harmless(self) -> bool:
        """Whether it only copies or closes a descriptor, or names /dev/null or a standard stream."""
        return bool(_HARMLESS_REDIRECT.fullmatch(self.source))


class Stage(Struct, frozen=True):
    """One simple command, or else a text that could not be parsed."""

    argv: tuple[Word, ...] = ()
    assignments: tuple[Word, ...] = ()
    redirects: tuple[Redirect, ...] = ()  # with those of the groups and wrappers around it
    upstream: tuple[tuple[Stage, ...], ...] = ()  # what each earlier part of its pipeline runs
    unparsed: str | None = None
    forks_itself: bool = False

    @property
    def program(self) -> str:
        """The basename of the program, or an empty string if there is none or it is not known."""
        if not self.argv:
            return ""
        return self.argv[0].basename or ""

    @property
    def shown(self) -> str:
        """The stage as a person is shown it. All spellings of one literal command are shown alike."""
        if self.unparsed is not None:
            return self.unparsed
        parts = [word.source for word in self.assignments]
        if all(word.literal for word in self.argv):
            parts += [shlex.quote(word.text) for word in self.argv]
        else:
            parts += [word.source for word in self.argv]
        parts += [redirect.source for redirect in self.redirects if not redirect.harmless]
        return " ".join(parts)


def find_stages(line: str) -> list[Stage]:
    """Return the stages that can be made out. If anything is in doubt, the whole line follows as an unparsed stage."""
    # Bash never sees a NUL, and no text encoding carries a lone surrogate.
    clean = re.sub("[\0\ud800-\udfff]", "\ufffd", line)
    speller = Speller()
    try:
        walk = _parse_and_walk(speller.respell(clean).encode())
    except TooComplex:
        return [Stage(unparsed=clean)]
    if speller.doubt or walk.doubt or clean != line:
        return [*walk.stages, Stage(unparsed=clean)]
    return walk.stages


def _parse_and_walk(text: bytes) -> _Walk:
    masked = text
    for pattern, stand_in in _MASKS:
        masked = re.sub(pattern, functools.partial(_padded, stand_in), masked)
    patched = bytearray(masked)
    # After a pipeline of three, the parser can run on past the end of a line. A `;` there stops it.
    for _ in range(_MAX_PARSES):
        walk = _Walk(text, bash.parse(bytes(patched)))
        if not walk.overruns:
            return walk
        for offset in walk.overruns:
            patched[offset] = ord(";")
    walk.doubt = True
    return walk


def _padded(stand_in: bytes, found: re.Match[bytes]) -> bytes:
    return stand_in.ljust(len(found[0]))


class _Token(Struct):
    """Adjacent nodes that bash reads as one word, or as one redirection operator."""

    first: Node
    last: Node
    is_operator: bool

    def continues_with(self, is_operator: bool) -> bool:
        """Return whether a node that follows without a gap belongs to this token."""
        if self.is_operator:
            return is_operator and self.last.type == "file_descriptor"
        return not is_operator


class _Walk:
    """One walk over a syntax tree, which collects `stages`.

    In each method, `around` holds the redirections and the upstream that the enclosing syntax gives to the node, and
    `trailing` holds the redirections that are written after the node.
    """

    def __init__(self, text: bytes, root: Node) -> None:
        self.stages: list[Stage] = []
        self.doubt = root.has_error
        self.overruns: list[int] = []  # the offsets of line ends that the parser took to be inside a command
        self._text = text
        self._visit(root, Stage(), [], depth=0)

    def _source(self, first: Node, last: Node | None = None) -> str:
        return self._text[first.start_byte : (last or first).end_byte].decode(errors="replace")

    def _visit(self, node: Node, around: Stage, trailing: list[Node], depth: int) -> list[Stage]:
        """Collect the node's stages, and return those that write its output."""
        if depth > 3 * MAX_DEPTH:
            raise TooComplex
        depth += 1
        kind = node.type
        if kind in ("redirected_statement", "function_definition") and (body := node.child_by_field_name("body")):
            return self._visit_with_body(node, body, around, trailing, depth)
        if kind in ("list", "pipeline", "negated_command") and node.named_children:
            return self._visit_chain(node, around, trailing, depth)
        if kind in ("command", "declaration_command", "unset_command"):
            return self._add_command([*node.children, *trailing], around, depth)
        if kind in ("variable_assignment", "file_redirect"):
            return self._add_command([node, *trailing], around, depth)
        return self._visit_compound(node, around, trailing, depth)

    def _visit_with_body(self, node: Node, body: Node, around: Stage, trailing: list[Node], depth: int) -> list[Stage]:
        first = len(self.stages)
        redirects = [child for child in node.named_children if child.type.endswith("_redirect")]
        output = self._visit(body, around, redirects + trailing, depth)
        if node.type == "function_definition":
            name = self._source(node.named_children[0])
            if any(_pipes_into_itself(stage, name) for stage in self.stages[first:]):
                self.stages.append(Stage(unparsed=self._source(node), forks_itself=True))
        return output

    def _visit_chain(self, node: Node, around: Stage, trailing: list[Node], depth: int) -> list[Stage]:
        children = list(node.named_children)
        # A long list is a deep tree, so it is flattened.
        while node.type == "list" and children[0].type == "list":
            children[:1] = children[0].named_children
        for child in children:
            # The parser hangs the last command's redirections on the whole chain.
            redirects = trailing if child is children[-1] else []
            output = self._visit(child, around, redirects, depth)
            if node.type == "pipeline" and output:
                around = replace(around, upstream=(*output[-1].upstream, tuple(output)))
        return output

    def _visit_compound(self, node: Node, around: Stage, trailing: list[Node], depth: int) -> list[Stage]:
        """Visit any other node, such as a loop, a group, a test or a substitution."""
        if node.type == "for_statement" and (variable := node.child_by_field_name("variable")):
            self.stages.append(Stage(assignments=(read_word(f"{self._source(variable)}=..."),)))
        if trailing:
            around = self._read_stage(trailing, around, depth)
            if around.argv:
                self.doubt = True
        first = len(self.stages)
        if node.type == "test_command":
            self._visit_substitutions(node, depth)
        elif node.named_children:
            inherited = Stage() if node.type in _SUBSTITUTIONS else around
            for child in node.named_children:
                self._visit(child, inherited, [], depth)
        elif self._hides_command(node):
            self.doubt = True
        # Redirections that no stage has taken over still open their files.
        if trailing and (node.type == "test_command" or first == len(self.stages)):
            self.stages.append(around)
        return self.stages[first:]

    def _add_command(self, parts: list[Node], around: Stage, depth: int) -> list[Stage]:
        stage = self._read_stage(parts, around, depth)
        self.stages.append(stage)
        return [stage]

    def _read_stage(self, parts: list[Node], around: Stage, depth: int) -> Stage:
        """Return the stage that these nodes spell, and collect the stages of the substitutions in them."""
        argv: list[Word] = []
        assignments = []
        redirects = list(around.redirects)
        operator = ""  # of a redirection whose target is the next word
        for token in self._tokens(parts, depth):
            source = self._source(token.first, token.last)
            if token.is_operator:
                operator = self._operator(token)
            elif operator:
                redirects.append(Redirect(operator, read_word(source)))
                operator = ""
            elif not argv and _ASSIGNMENT.match(source):
                assignments.append(read_word(source))
            else:
                argv.append(read_word(source))
        return Stage(
            argv=tuple(argv), assignments=tuple(assignments), redirects=tuple(redirects), upstream=around.upstream
        )

    def _tokens(self, parts: list[Node], depth: int) -> list[_Token]:
        """Cut words where bash cuts them. The parser splits some, and takes those after a redirection for files."""
        tokens: list[_Token] = []
        for part in parts:
            self._visit_substitutions(part, depth)
            if part.type.endswith("_redirect"):
                for node in part.children:
                    self._add_to_tokens(tokens, node, is_operator=not node.is_named or node.type == "file_descriptor")
            else:
                self._add_to_tokens(tokens, part, is_operator=False)
        return tokens

    def _add_to_tokens(self, tokens: list[_Token], node: Node, *, is_operator: bool) -> None:
        if node.type == "subshell":
            self.doubt = True
        if tokens:
            gap = self._text[tokens[-1].last.end_byte : node.start_byte]
            if b"\n" in gap:
                self.overruns.append(tokens[-1].last.end_byte + gap.index(b"\n"))
            if not gap and tokens[-1].continues_with(is_operator):
                tokens[-1].last = node
                return
        if node.end_byte > node.start_byte:
            tokens.append(_Token(node, node, is_operator))

    def _operator(self, token: _Token) -> str:
        """Return the operator as it is written, or an empty string if it closes a descriptor and so has no target."""
        source = self._source(token.first, token.last)
        if source.endswith("-"):
            return ""
        # Of these two, the parser saw only a stand-in of one character.
        for masked in ("<<<", "<>"):
            if self._text.startswith(masked.encode(), token.last.start_byte):
                return source[:-1] + masked
        return source

    def _visit_substitutions(self, root: Node, depth: int) -> None:
        """Collect the stages that run when a word or a test is expanded."""
        nodes = [root]
        while nodes:
            node = nodes.pop()
            if node.type in (*_SUBSTITUTIONS, "subshell"):
                self._visit(node, Stage(), [], depth)
            elif node.child_count:
                nodes += reversed(node.named_children)
            elif self._hides_command(node):
                self.doubt = True

    def _hides_command(self, leaf: Node) -> bool:
        """Return whether bash might run a command in what the parser took for plain text."""
        source = self._source(leaf)
        if leaf.type == "raw_string":
            return bool(re.match(r"'\w+\[[^\]\n]*(\$\(|`)", source))  # arithmetic runs what is in a subscript
        if leaf.type in ("word", "regex", "extglob_pattern", "comment"):
            return bool(re.search(r"[$<>]\(|^#.*[;&|]", source))
        return False


def _pipes_into_itself(stage: Stage, function: str) -> bool:
    return stage.program == function and bool(stage.upstream) and stage.upstream[-1][0].program == function
