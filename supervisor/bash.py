"""Parsing bash with tree-sitter."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node


def parse(text: bytes) -> "Node":
    """Offsets are those of `text`, from which words must be cut: the parser sees only its ASCII.

    tree-sitter-bash 0.25.1 reads outside a table at a high code point after `{`, which kills the process.
    """
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    return parser.parse(re.sub(rb"[\x80-\xff]", b"%", text)).root_node
