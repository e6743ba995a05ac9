"""Respelling a bash line so that the parser reads it as bash would.

tree-sitter-bash misreads here-documents, backticks and backslashes. Before a line is parsed, it is therefore rewritten
into one that means the same without them. Comments and line continuations are dropped, backticks become `$(...)`,
here-documents become here-strings, and a character that is escaped with a backslash is put in quotes.

What a token means depends on what encloses it, so the scanner keeps a stack of contexts. Where it cannot be sure that
bash would agree, it sets `doubt`, and the line is then treated as one that could not be parsed.
"""

import re
import shlex
from enum import Enum, auto

from ramet.supervisor.approvals.words import read_word

MAX_DEPTH = 40
_MAX_TOKENS = 10_000
_MAX_PIPES = 300  # the parser's time grows with their square
_EXPANSION = r"\\.|`(?:[^`\\]|\\.)*`|\$\$|\$\(\(?|\$\{"
_STRING_TOKEN = re.compile(_EXPANSION + r"""|[^\\`$"]+|.""", re.DOTALL)
_CODE_TOKEN = re.compile(_EXPANSION + r"""|'[^']*'|\$'(?:[^'\\]|\\.)*'|\(\(|<<<|\w+|.""", re.DOTALL)
_HEREDOC = re.compile(r"""<<(?P<dash>-?)[ \t]*(?P<delimiter>(?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
_NAMED_DESCRIPTOR = re.compile(r"(?<![^\s;&|(])\{[A-Za-z_]\w*\}(?=[<>])")


class TooComplex(Exception):
    """A line is too long or too deeply nested to be analysed in reasonable time."""


class _Context(Enum):
    SCRIPT = auto()
    SUBSHELL = auto()  # (...)
    SUBSTITUTION = auto()  # $(...), <(...), or an array
    ARITHMETIC = auto()  # ((...))
    PARAMETER = auto()  # ${...}
    STRING = auto()  # "..."
    HEREDOC = auto()  # the body of a here-document in which bash expands


_QUOTED = (_Context.STRING, _Context.HEREDOC)
_HOLDS_COMMANDS = (_Context.SCRIPT, _Context.SUBSHELL, _Context.SUBSTITUTION)
_IN_PARENTHESES = (_Context.SUBSHELL, _Context.SUBSTITUTION, _Context.ARITHMETIC)
_OPENED_BY = {'"': _Context.STRING, "$(": _Context.SUBSTITUTION, "${": _Context.PARAMETER}


class Speller:
    """Respells one line. It holds what the scanners of the line's nested parts share."""

    def __init__(self) -> None:
        self.doubt = False
        self.tokens = 0
        self.pipes = 0

    def respell(self, line: str) -> str:
        """Return the line in its new spelling, or raise `TooComplex`."""
        return _Scanner(self, line, _Context.SCRIPT, depth=0).run()


class _Scanner:
    """One pass over a text: the whole line, the inside of a pair of backticks, or a here-document."""

    def __init__(self, speller: Speller, text: str, context: _Context, depth: int) -> None:
        self._speller = speller
        self._text = text
        self._outer_depth = depth
        self._position = 0
        self._stack = [context]
        self._output: list[str] = []
        # The here-documents whose bodies begin on the next line, each with the index of its place in the output.
        self._open_heredocs: list[tuple[int, re.Match[str]]] = []

    @property
    def _context(self) -> _Context:
        return self._stack[-1]

    @property
    def _depth(self) -> int:
        return self._outer_depth + len(self._stack)

    def run(self) -> str:
        while token := self._next_token():
            self._enforce_limits(token)
            if respelled := self._respell(token):
                self._output.append(respelled)
        return "".join(self._output)

    def _next_token(self) -> str | None:
        pattern = _STRING_TOKEN if self._context in _QUOTED else _CODE_TOKEN
        found = pattern.match(self._text, self._position)
        if not found:
            return None
        self._position = found.end()
        return found[0]

    def _enforce_limits(self, token: str) -> None:
        quoted = self._context in _QUOTED
        if not quoted or token[0] in "`$":
            self._speller.tokens += 1
        if not quoted and token == "|":
            self._speller.pipes += 1
        if self._speller.tokens > _MAX_TOKENS or self._speller.pipes > _MAX_PIPES or self._depth > MAX_DEPTH:
            raise TooComplex

    def _respell(self, token: str) -> str:
        """Return the text that takes the token's place, which may be empty."""
        if token == "\\\n":
            before = self._text[self._position - 3 : self._position - 2]
            if before in ("$", "<", "("):  # the continuation may split an operator
                self._speller.doubt = True
            return ""
        if token[0] == "`" and len(token) > 1:
            return self._backticks(token)
        # The body of a here-document will stand in double quotes, so its own are escaped.
        if self._context is _Context.HEREDOC and token == '"':
            return '\\"'
        if self._context is _Context.HEREDOC and token == '\\"':
            return '\\\\\\"'

        if token == '"' and self._context is _Context.STRING:
            self._stack.pop()
        elif token in _OPENED_BY:
            self._stack.append(_OPENED_BY[token])
        elif token == "$((":
            self._stack += [_Context.SUBSTITUTION, _Context.ARITHMETIC]
        elif self._context not in _QUOTED:
            return self._respell_unquoted(token)
        return token

    def _respell_unquoted(self, token: str) -> str:
        context = self._context
        if token == "((":
            self._stack += [_Context.SUBSHELL, _Context.ARITHMETIC]
        elif token == "(" and context is not _Context.PARAMETER:
            self._stack.append(self._opened_by_parenthesis())
        elif (token == ")" and context in _IN_PARENTHESES) or (token == "}" and context is _Context.PARAMETER):
            return self._close(token)
        elif token.isspace() and token not in " \t\n":
            return f"'{token}'"  # to bash it is part of a word, and to the parser a separator
        elif token == "case" or token[0] == "'":
            self._doubt_inside_string(token)
        elif context in _HOLDS_COMMANDS:
            return self._respell_in_command(token)
        return token

    def _respell_in_command(self, token: str) -> str:
        start = self._position - len(token)
        if token == "\\'":
            return '"\'"'
        if token[0] == "\\" and len(token) > 1:
            return f"'{token[1]}'"
        if token == "#" and self._at_start_of_word():
            self._position = _line_end(self._text, self._position)
            return ""
        if token == "{" and (descriptor := _NAMED_DESCRIPTOR.match(self._text, start)):
            self._position = descriptor.end()
            return "10"  # the first number that bash would pick
        if token == "<" and (opening := _HEREDOC.match(self._text, start)):
            self._open_heredocs.append((len(self._output), opening))
            self._position = opening.end()
            return "<<<''"
        if token == "\n":
            for index, heredoc in self._open_heredocs:
                self._output[index] = self._here_string(heredoc)
            self._open_heredocs.clear()
        return token

    def _at_start_of_word(self) -> bool:
        return not self._output or self._output[-1][-1] in " \t\n;&|()"

    def _opened_by_parenthesis(self) -> _Context:
        if self._context not in _HOLDS_COMMANDS:
            return _Context.ARITHMETIC
        if self._output and self._output[-1] in ("<", ">", "="):  # a process substitution or an array
            return _Context.SUBSTITUTION
        return _Context.SUBSHELL

    def _close(self, token: str) -> str:
        closed = self._stack.pop()
        # A `)` that ends a substitution is the middle of a word, where `#` starts no comment.
        before_hash = self._text.startswith("#", self._position)
        if closed is _Context.SUBSTITUTION and before_hash and self._context not in _QUOTED:
            return token + "''"
        return token

    def _doubt_inside_string(self, token: str) -> None:
        """Doubt a `case` or a single-quoted text that lies, at any depth, inside a string."""
        if not any(context in _QUOTED for context in self._stack):
            return
        # The `)` of a case's pattern would end the substitution here, and quotes in "${x:-'...'}" protect nothing.
        if token == "case" or (self._context is _Context.PARAMETER and re.search(r"\$\(|`", token)):
            self._speller.doubt = True

    def _backticks(self, token: str) -> str:
        escape = r'\\([`$\\"])' if self._context is _Context.STRING else r"\\([`$\\])"
        script = re.sub(escape, r"\1", token[1:-1])
        script = _Scanner(self._speller, script, _Context.SCRIPT, self._depth).run().strip() or ":"
        # Without the space, `$((` would begin arithmetic.
        return f"$( {script})" if script.startswith("(") else f"$({script})"

    def _here_string(self, opening: re.Match[str]) -> str:
        """Read the body of a here-document, and return the here-string that gives the same input."""
        delimiter = read_word(opening["delimiter"]).text
        expands = not re.search(r"""['"\\]""", opening["delimiter"])
        body = ""
        while self._position < len(self._text):
            line = self._read_line(join_continued=expands)
            if opening["dash"]:
                line = line.lstrip("\t")
            if line == delimiter:
                break
            if line.startswith(f"{delimiter})"):  # inside `$(`, bash ends the document there
                self._speller.doubt = True
            body += f"{line}\n"
        if expands and re.search(r"[$`\\]", body):
            respelled = _Scanner(self._speller, body, _Context.HEREDOC, self._depth).run()
            return f'<<<"{respelled}"'
        return f"<<<{shlex.quote(body)}"

    def _read_line(self, *, join_continued: bool) -> str:
        end = _line_end(self._text, self._position)
        line = self._text[self._position : end]
        while join_continued and end < len(self._text) and _is_continued(line):
            start = end + 1
            end = _line_end(self._text, start)
            line = line[:-1] + self._text[start:end]
        self._position = end + 1
        return line


def _is_continued(line: str) -> bool:
    backslashes = len(line) - len(line.rstrip("\\"))
    return backslashes % 2 == 1


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
