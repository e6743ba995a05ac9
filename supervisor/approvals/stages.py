"""Finding every simple command in a bash line.

tree-sitter-bash misreads here-documents, backticks and backslashes, so the line is first respelled without them.
"""

from __future__ import annotations

import functools
import re
import shlex
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ramet.supervisor.approvals.rules import Word, read_word

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_MAX_DEPTH = 40
_MAX_PARSES = 6
_MAX_TOKENS = 10_000
_MAX_PIPES = 300  # the parser's time grows with their square
_EXPANSION = r"\\.|`(?:[^`\\]|\\.)*`|\$\$|\$\(\(?|\$\{"
_IN_STRING = re.compile(_EXPANSION + r"""|[^\\`$"]+|.""", re.DOTALL)
_IN_CODE = re.compile(_EXPANSION + r"""|'[^']*'|\$'(?:[^'\\]|\\.)*'|\(\(|<<<|\w+|.""", re.DOTALL)
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
_NAMED_DESCRIPTOR = re.compile(r"(?<![^\s;&|(])\{[A-Za-z_]\w*\}(?=[<>])")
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
    speller = _Speller()
    try:
        walk = _Walk(speller.respell(clean, "", 0).encode())
    except _TooComplex:
        return [Stage(unparsed=clean)]
    doubt = speller.doubt or walk.doubt or clean != line
    return [*walk.stages, Stage(unparsed=clean)] if doubt else walk.stages


class _TooComplex(Exception):
    pass


class _Speller:
    """Drops comments and continuations. Turns backticks into `$()` and here-documents into here-strings."""

    def __init__(self) -> None:
        self.doubt = False
        self._tokens = self._pipes = 0

    def respell(self, text: str, inside: str, depth: int) -> str:
        out: list[str] = []
        stack, at = [inside], 0
        waiting: list[tuple[int, re.Match[str]]] = []
        while found := (_IN_STRING if stack[-1] in ('"', "<<") else _IN_CODE).match(text, at):
            token, at, top = found[0], found.end(), stack[-1]
            quoted, commands = top in ('"', "<<"), top in ("", "(", "$(")
            self._tokens += not quoted or token[0] in "`$"
            self._pipes += token == "|" and not quoted
            if self._tokens > _MAX_TOKENS or self._pipes > _MAX_PIPES or depth + len(stack) > _MAX_DEPTH:
                raise _TooComplex
            if token == "\\\n":
                self.doubt |= text[at - 3 : at - 2] in ("$", "<", "(")  # it may split an operator
                continue
            if token[0] == "`" and len(token) > 1:
                inner = re.sub(r'\\([`$\\"])' if top == '"' else r"\\([`$\\])", r"\1", token[1:-1])
                inner = self.respell(inner, "", depth + len(stack)).strip() or ":"
                token = f"$( {inner})" if inner[0] == "(" else f"$({inner})"
            elif token == '"' and top == "<<":
                token = '\\"'
            elif token == '\\"' and top == "<<":
                token = '\\\\\\"'
            elif token == '"':
                stack.pop() if top == '"' else stack.append('"')
            elif token in ("$(", "${"):
                stack.append(token)
            elif token == "$((" or (token == "((" and not quoted):
                stack += ["$(" if token == "$((" else "(", "(("]
            elif quoted:
                pass
            elif token == "(" and top != "${":
                in_word = bool(out) and out[-1] in ("<", ">", "=")  # a process substitution or an array
                stack.append("((" if not commands else "$(" if in_word else "(")
            elif (token == ")" and top not in ("", "${")) or (token == "}" and top == "${"):
                # A `)` that ends a substitution is the middle of a word, where `#` starts no comment.
                if stack.pop() == "$(" and text[at : at + 1] == "#" and stack[-1] not in ('"', "<<"):
                    token += "''"
            elif token[0] == "\\" and len(token) > 1 and commands:
                token = '"\'"' if token[1] == "'" else f"'{token[1]}'"
            elif token.isspace() and token not in " \t\n":
                token = f"'{token}'"
            elif token == "#" and commands and (not out or out[-1][-1:] in " \t\n;&|()"):
                at = _line_end(text, at)
                continue
            elif token == "{" and commands and (named := _NAMED_DESCRIPTOR.match(text, at - 1)):
                token, at = "10", named.end()  # the first number that bash would pick
            elif token == "<" and commands and (opening := _HEREDOC.match(text, at - 1)):
                waiting.append((len(out), opening))
                token, at = "<<<''", opening.end()
            elif token == "\n" and commands:
                for index, opening in waiting:
                    out[index], at = self._here_string(text, at, opening, depth + len(stack))
                waiting.clear()
            elif token == "case" or token[0] == "'":
                # A pattern's `)` would end the substitution here, and quotes in "${x:-'...'}" protect nothing.
                enclosed = '"' in stack or "<<" in stack
                self.doubt |= enclosed and (token == "case" or (top == "${" and bool(re.search(r"\$\(|`", token))))
            out.append(token)
        return "".join(out)

    def _here_string(self, text: str, at: int, opening: re.Match[str], depth: int) -> tuple[str, int]:
        delimiter, expands = read_word(opening[2]).text, not re.search(r"""['"\\]""", opening[2])
        body = ""
        while at < len(text):
            end = _line_end(text, at)
            row = text[at:end]
            while expands and end < len(text) and (len(row) - len(row.rstrip("\\"))) % 2:
                start, end = end + 1, _line_end(text, end + 1)
                row = row[:-1] + text[start:end]
            row, at = row.lstrip("\t") if opening[1] else row, end + 1
            if row == delimiter:
                break
            self.doubt |= row.startswith(f"{delimiter})")  # inside `$(`, bash ends the document there
            body += f"{row}\n"
        if expands and re.search(r"[$`\\]", body):
            return f'<<<"{self.respell(body, "<<", depth)}"', at
        return f"<<<{shlex.quote(body)}", at


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end


@functools.cache
def _parser() -> Parser:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


class _Walk:
    def __init__(self, text: bytes) -> None:
        masked = text
        for pattern, stand_in in _MASKS:
            masked = re.sub(pattern, functools.partial(_padded, stand_in), masked)
        self._text, patched = text, bytearray(masked)
        # After a pipeline of three, the parser can run on past the end of a line. A `;` there stops it.
        for _ in range(_MAX_PARSES):
            root = _parser().parse(bytes(patched)).root_node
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
        if depth > 3 * _MAX_DEPTH:
            raise _TooComplex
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
