"""Parsing bash with tree-sitter."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node


def parse(text: bytes) -> "Node":
    """Return the root of the syntax tree. Cut words from `text` by the nodes' offsets, and not from the nodes.

    The parser is given a stand-in for each byte that is not ASCII. At a high code point after `{`, tree-sitter-bash
    0.25.1 reads outside a table, which kills the process.
    """
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    return parser.parse(re.sub(rb"[\x80-\xff]", b"%", text)).root_node
