"""Paths that manifests name. All results are relative to the repository's root, which is the empty string."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

_BRACES = re.compile(r"\{([^{}]*)\}")
_MAX_PATTERNS = 1000
_MAX_PATTERN_LENGTH = 500


def resolve(folder: str, path: str) -> str | None:
    """Return what `path` names as seen from `folder`, or None if that is outside the tree."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    if joined.startswith("/") or joined.partition("/")[0] == "..":
        return None
    return "" if joined == "." else joined


def relative(path: str, folder: str) -> str:
    """Return `path` as seen from `folder`, in a form that no program takes for an option or a package's name."""
    found = posixpath.relpath(f"/{path}", f"/{folder}")
    return found if found.partition("/")[0] in (".", "..") else f"./{found}"


def with_parents(path: str) -> list[str]:
    """Return a path and all the folders above it, up to the root."""
    found = [path]
    while path:
        path = path.rpartition("/")[0]
        found.append(path)
    return found


def members(root: str, patterns: Sequence[str], folders: Iterable[str]) -> list[str]:
    """Return the folders that a workspace's patterns select. A pattern that begins with `!` leaves folders out."""
    included = _split_patterns(root, [pattern for pattern in patterns if not pattern.startswith("!")])
    excluded = _split_patterns(root, [pattern[1:] for pattern in patterns if pattern.startswith("!")])
    if not included:
        return []
    selected = []
    for folder in folders:
        names = folder.split("/")
        if folder == root or "node_modules" in names or any(_matches(pattern, names) for pattern in excluded):
            continue
        if any(_matches(pattern, names) for pattern in included):
            selected.append(folder)
    return selected


def _split_patterns(root: str, patterns: Sequence[str]) -> list[list[str]]:
    literal_root = re.sub(r"[*?[]", r"[\g<0>]", root)
    waiting = [pattern for pattern in patterns if len(pattern) <= _MAX_PATTERN_LENGTH]
    done = []
    for _ in range(_MAX_PATTERNS):
        if not waiting:
            break
        pattern = waiting.pop()
        if braces := _BRACES.search(pattern):
            waiting += [pattern.replace(braces[0], choice, 1) for choice in braces[1].split(",")]
        elif resolved := resolve(literal_root, pattern):
            done.append(resolved.split("/"))
    return done


def _matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether a path matches. This never goes back, so a child's many `**` cannot make it slow."""
    taken = {0}  # how many of the names the pattern so far may stand for
    for part in pattern:
        if part == "**":
            taken = set(range(min(taken), len(names) + 1))
        else:
            taken = {count + 1 for count in taken if count < len(names) and fnmatchcase(names[count], part)}
        if not taken:
            return False
    return len(names) in taken
