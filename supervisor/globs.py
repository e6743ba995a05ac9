"""Shell-style patterns, matched against paths in a git tree."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches(pattern: str, path: str) -> bool:
    """Return whether `path` matches `pattern`.

    As in a shell, `*` stops at a slash and skips hidden names, and `**` stands for any number of folders.
    """
    return _match(pattern.split("/"), path.split("/"))


def _match(pattern: Sequence[str], names: Sequence[str]) -> bool:
    if not pattern or not names:
        return not pattern and not names
    visible = not names[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        if _match(pattern[1:], names):  # it stands for nothing
            return True
        # It takes this name, and then either takes more or ends.
        return visible and (_match(pattern, names[1:]) or _match(pattern[1:], names[1:]))
    return visible and fnmatchcase(names[0], pattern[0]) and _match(pattern[1:], names[1:])
