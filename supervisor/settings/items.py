"""Putting a `for_each` item into a shell command so that it stays text."""

import re
import shlex

from ramet.supervisor import bash
from ramet.supervisor.errors import BadInput

# `${item}` is the shell's own variable.
PLACEHOLDER = re.compile(r"(?<!\$)\{item\}")
_STAND_IN = b"_item_"  # as long as the placeholder, and an ordinary word to the parser
_VALUE = "${RAMET_ITEM}"


def in_text(text: str, item: str) -> str:
    return PLACEHOLDER.sub(lambda _: item, text)


def in_command(command: str, item: str, where: str) -> str:
    """An item with special characters goes in through a variable, whose value the shell never reads as syntax.

    Plain quoting would not do: between the user's own quotes, it would end them and set the item loose.
    """
    if shlex.quote(item) == item:
        filled = in_text(command, item)
    else:
        references = iter(_references(command, where))
        filled = PLACEHOLDER.sub(lambda _: next(references), command)
    return f"export RAMET_ITEM={shlex.quote(item)}; {filled}" if "RAMET_ITEM" in filled else filled


def _references(command: str, where: str) -> list[str]:
    """For each placeholder, the way to refer to the variable at that spot."""
    root = bash.parse(in_text(command, _STAND_IN.decode()).encode())
    references = []
    for found in PLACEHOLDER.finditer(command):
        start = len(command[: found.start()].encode())
        node = root.descendant_for_byte_range(start, start + len(_STAND_IN))
        around = []
        while node and node.type != "command_substitution":
            around.append(node.type)
            if node.type == "heredoc_body" and node.parent:
                opening = next(child.text or b"" for child in node.parent.children if child.type == "heredoc_start")
                around.append("literal" if re.search(rb"['\"\\]", opening) else "string")
            node = node.parent
        if {"literal", "arithmetic_expansion", "subscript", "variable_name"}.intersection(around):
            raise BadInput(
                f"{where}: {{item}} stands in arithmetic or a quoted here-document, where an item with special "
                "characters cannot be kept as text. Pass it as an argument instead."
            )
        if "string" in around:
            references.append(_VALUE)
        elif "raw_string" in around:
            references.append(f"'\"{_VALUE}\"'")
        else:
            references.append(f"'\"{_VALUE}\"$'" if "ansi_c_string" in around else f'"{_VALUE}"')
    return references
