"""How much of a project is written in each language."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from enum import Enum


class Language(Enum):
    """Languages that share their test runners, with the endings of their source files."""

    PYTHON = (".py", ".pyx")
    JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
    RUST = (".rs",)
    GO = (".go",)
    JAVA = (".java", ".kt", ".scala", ".groovy")
    C = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".f90")
    RUBY = (".rb",)
    PHP = (".php",)
    ELIXIR = (".ex", ".exs")
    SWIFT = (".swift",)
    OTHER = frozenset[str]()  # Python 3.11.2 loses a value that is an empty tuple


_BY_ENDING = {ending: language for language in Language for ending in language.value}
# What lies in such a folder is not the code that the project's tests are about.
SIDE_FOLDERS = frozenset({
    "doc", "docs", "example", "examples", "external", "fixtures", "static", "testdata", "third_party", "thirdparty",
    "vendor", "vendored", "website",
})  # fmt: skip


def count_sources(paths: Iterable[str]) -> Counter[Language]:
    """Return the number of the project's own source files in each language."""
    counts: Counter[Language] = Counter()
    for path in paths:
        language = _BY_ENDING.get(posixpath.splitext(path)[1])
        if language and SIDE_FOLDERS.isdisjoint(path.split("/")[:-1]):
            counts[language] += 1
    return counts
