"""Putting a `for_each` item into a shell command so that it stays text."""

import re
import shlex
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ramet.supervisor import bash
from ramet.supervisor.errors import BadInput

# `${item}` is the shell's own variable.
PLACEHOLDER = re.compile(r"(?<!\$)\{(item)\}")
WITH_FIELDS = re.compile(r"(?<!\$)\{(items?|item\.[^{}\n]+)\}")

# An item, or else what each placeholder of a row stands for.
Filling = str | Callable[[str], str]


def in_text(text: str, item: Filling) -> str:
    return _pattern(item).sub(lambda found: _value(item, found[1]), text)


def in_command(command: str, item: Filling, where: str) -> str:
    """A value with special characters goes in through a variable, whose value the shell never reads as syntax.

    Plain quoting would not do: between the user's own quotes, it would end them and set the value loose.
    """
    pattern = _pattern(item)
    variables = {"item": "RAMET_ITEM"} if "RAMET_ITEM" in command else {}
    spots = iter(_spots(command, pattern))

    def fill(found: re.Match[str]) -> str:
        name, spot = found[1], next(spots)
        if shlex.quote(value := _value(item, name)) == value:
            return value
        if spot is None:
            raise BadInput(
                f"{where}: {found[0]} stands in arithmetic or a quoted here-document, where an item with special "
                "characters cannot be kept as text. Pass it as an argument instead."
            )
        variable = variables.setdefault(name, "RAMET_ITEM" if name == "item" else f"RAMET_ITEM_{len(variables) + 1}")
        return spot % f"${{{variable}}}"

    filled = pattern.sub(fill, command)
    return (
        "".join(f"export {variable}={shlex.quote(_value(item, name))}; " for name, variable in variables.items())
        + filled
    )


def _pattern(item: Filling) -> re.Pattern[str]:
    return PLACEHOLDER if isinstance(item, str) else WITH_FIELDS


def _value(item: Filling, name: str) -> str:
    return item if isinstance(item, str) else item(name)


@lru_cache(16)
def _spots(command: str, pattern: re.Pattern[str]) -> list[str | None]:
    """For each placeholder, the way to refer to a variable at that spot, if there is one."""
    # An ordinary word to the parser, and as long as the placeholder.
    root = bash.parse(pattern.sub(lambda found: "_i".ljust(len(found[0].encode()), "_"), command).encode())
    spots: list[str | None] = []
    for found in pattern.finditer(command):
        start = len(command[: found.start()].encode())
        node = root.descendant_for_byte_range(start, start + len(found[0].encode()))
        around = []
        while node and node.type != "command_substitution":
            around.append("arithmetic_expansion" if _evaluates(node, start) else node.type)
            if node.type == "heredoc_body" and node.parent:
                opening = next(child.text or b"" for child in node.parent.children if child.type == "heredoc_start")
                around.append("literal" if re.search(rb"['\"\\]", opening) else "string")
            node = node.parent
        if {"literal", "arithmetic_expansion", "subscript", "variable_name"}.intersection(around):
            spots.append(None)
        elif "string" in around:
            spots.append("%s")
        elif "raw_string" in around:
            spots.append("'\"%s\"'")
        else:
            spots.append("'\"%s\"$'" if "ansi_c_string" in around else '"%s"')
    return spots


def _evaluates(node: Any, at: int) -> bool:
    """Where bash takes a value for arithmetic, in which it can run a command."""
    text = node.text or b""
    if node.type == "test_command" and text.startswith(b"[["):
        before, after = text[: at - node.start_byte], text[at - node.start_byte :]
        clause = re.split(rb"&&|\|\|", before)[-1] + re.split(rb"&&|\|\|", after)[0]
        return bool(re.search(rb"\s-(eq|ne|lt|le|gt|ge|v)\s", clause))
    simple = node.type in ("command", "declaration_command", "test_command", "compound_statement")
    return simple and bool(re.match(rb"let\s|(declare|local|typeset)\s+-\w*i|\(\(", text))
