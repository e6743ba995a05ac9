"""tree-sitter-bash misreads here-documents, backticks and backslashes, so a line is first respelled without them."""

import re
import shlex

from ramet.supervisor.approvals.rules import read_word

MAX_DEPTH = 40
_MAX_TOKENS = 10_000
_MAX_PIPES = 300  # the parser's time grows with their square
_EXPANSION = r"\\.|`(?:[^`\\]|\\.)*`|\$\$|\$\(\(?|\$\{"
_IN_STRING = re.compile(_EXPANSION + r"""|[^\\`$"]+|.""", re.DOTALL)
_IN_CODE = re.compile(_EXPANSION + r"""|'[^']*'|\$'(?:[^'\\]|\\.)*'|\(\(|<<<|\w+|.""", re.DOTALL)
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
_NAMED_DESCRIPTOR = re.compile(r"(?<![^\s;&|(])\{[A-Za-z_]\w*\}(?=[<>])")


class TooComplex(Exception):
    pass


class Speller:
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
            if self._tokens > _MAX_TOKENS or self._pipes > _MAX_PIPES or depth + len(stack) > MAX_DEPTH:
                raise TooComplex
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
            elif token == top == '"':
                stack.pop()
            elif token in ('"', "$(", "${"):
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
