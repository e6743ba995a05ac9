"""Putting a `for_each` item into a prompt, or into a shell command so that it stays text.

An item may come from a file name or from a linter's output, so bash must never read it as syntax. Plain quoting
would not do: between the user's own quotes, it would end them and set the value loose. A value with special characters
therefore goes into a variable, and the placeholder becomes a reference to that. The command is parsed to learn which
quotes stand around each placeholder, since that decides how the reference is written.
"""

import re
import shlex
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ramet.supervisor import bash
from ramet.supervisor.errors import BadInput

# `${item}` is the shell's own variable.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(item)\}")
PLACEHOLDER_WITH_FIELDS = re.compile(r"(?<!\$)\{(items?|item\.[^{}\n]+)\}")
# Inside these, bash either does not expand a variable or evaluates its value.
_UNSAFE_CONTEXTS = {"literal", "arithmetic_expansion", "subscript", "variable_name"}

# This is a plain item, or else a function that gives the text for each placeholder of a row.
Item = str | Callable[[str], str]


def has_placeholder(text: str, item: Item) -> bool:
    return bool(_pattern(item).search(text))


def placeholders(text: str, item: Item) -> list[str]:
    """Return the placeholders in the text, with their braces."""
    return [found[0] for found in _pattern(item).finditer(text)]


def in_text(text: str, item: Item, escape: Callable[[str], str] = str) -> str:
    """Return the text with its placeholders filled in. Each value goes through `escape`."""
    return _pattern(item).sub(lambda found: escape(_value(item, found[1])), text)


def in_command(command: str, item: Item, where: str) -> str:
    """Return the command with its placeholders filled in. `where` names the task in errors."""
    pattern = _pattern(item)
    variables = {"item": "RAMET_ITEM"} if "RAMET_ITEM" in command else {}
    quotings = iter(_quotings(command, pattern))

    def fill(found: re.Match[str]) -> str:
        name = found[1]
        quoting = next(quotings)
        value = _value(item, name)
        if shlex.quote(value) == value:
            return value
        if quoting is None:
            raise BadInput(
                f"{where}: {found[0]} stands in arithmetic or a quoted here-document, where an item with special "
                "characters cannot be kept as text. Pass it as an argument instead."
            )
        if name not in variables:
            variables[name] = "RAMET_ITEM" if name == "item" else f"RAMET_ITEM_{len(variables) + 1}"
        reference = "${" + variables[name] + "}"
        return quoting % reference

    filled = pattern.sub(fill, command)
    exports = [f"export {variable}={shlex.quote(_value(item, name))}; " for name, variable in variables.items()]
    return "".join(exports) + filled


def _pattern(item: Item) -> re.Pattern[str]:
    return _PLACEHOLDER if isinstance(item, str) else PLACEHOLDER_WITH_FIELDS


def _value(item: Item, name: str) -> str:
    return item if isinstance(item, str) else item(name)


@lru_cache(16)
def _quotings(command: str, pattern: re.Pattern[str]) -> list[str | None]:
    """Return for each placeholder the format with which to refer to a variable there, or None if none is safe."""
    # Each placeholder is replaced by an ordinary word of the same length, so that positions stay the same.
    parsable = pattern.sub(lambda found: "_i".ljust(len(found[0].encode()), "_"), command)
    root = bash.parse(parsable.encode())
    quotings = []
    for found in pattern.finditer(command):
        start = len(command[: found.start()].encode())
        end = start + len(found[0].encode())
        quotings.append(_quoting(_contexts(root.descendant_for_byte_range(start, end), start)))
    return quotings


def _contexts(node: Any, at: int) -> set[str]:
    """Return the kinds of syntax around a node. A command substitution starts afresh, so the search ends there."""
    contexts = set()
    while node and node.type != "command_substitution":
        contexts.add("arithmetic_expansion" if _is_arithmetic(node, at) else node.type)
        if node.type == "heredoc_body" and node.parent:
            delimiter = next(child.text or b"" for child in node.parent.children if child.type == "heredoc_start")
            is_quoted = re.search(rb"['\"\\]", delimiter)
            contexts.add("literal" if is_quoted else "string")
        node = node.parent
    return contexts


def _quoting(contexts: set[str]) -> str | None:
    if contexts & _UNSAFE_CONTEXTS:
        return None
    if "string" in contexts:
        return "%s"
    # Single quotes are closed before the reference, and opened again after it.
    if "raw_string" in contexts:
        return "'\"%s\"'"
    if "ansi_c_string" in contexts:
        return "'\"%s\"$'"
    return '"%s"'


def _is_arithmetic(node: Any, at: int) -> bool:
    """Return whether bash takes the value at this byte for arithmetic, in which it can run a command."""
    text = node.text or b""
    if node.type == "test_command" and text.startswith(b"[["):
        offset = at - node.start_byte
        clause_start = re.split(rb"&&|\|\|", text[:offset])[-1]
        clause_end = re.split(rb"&&|\|\|", text[offset:])[0]
        return bool(re.search(rb"\s-(eq|ne|lt|le|gt|ge|v)\s", clause_start + clause_end))
    if node.type not in ("command", "declaration_command", "test_command", "compound_statement"):
        return False
    return bool(re.match(rb"let\s|(declare|local|typeset)\s+-\w*i|\(\(", text))
