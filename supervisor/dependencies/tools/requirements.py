"""Reading pip's requirements files."""

import re
import shlex
from posixpath import dirname

from msgspec import Struct, field

from ramet.supervisor.dependencies import paths
from ramet.supervisor.dependencies.tools.pyproject import is_from_registry, requirement_name
from ramet.supervisor.dependencies.tree import Tree

_COMMENT = re.compile(r"(^|\s)#.*")
_INCLUDE = re.compile(r"(?:(?P<requirements>-r|--requirement\b)|-c|--constraint\b)[\s=]*(?P<path>.+)")
_EDITABLE = re.compile(r"(?:-e|--editable\b)[\s=]*")
_FIND_LINKS = re.compile(r"(?:-f|--find-links\b)[\s=]*(?P<path>[^:]+)")
_REMOTE = re.compile(r"(?<![\w+])(?!file:)[\w+]{1,20}://|\bgit\+")
_LOCAL = re.compile(r"(?:[\w.\[\], -]+@\s*)?(?:file:(?://)?)?['\"]?(?P<path>[^\[;#'\"]+)")
_MAX_FILES = 200


class Requirements(Struct):
    """What some requirements files say, with those that they include."""

    lines: dict[str, list[str]] = field(default_factory=dict)  # of each file, without comments
    unreadable: list[str] = field(default_factory=list)  # files that are missing or too large
    constraints: list[str] = field(default_factory=list)  # files
    remote: list[str] = field(default_factory=list)  # the options, and the requirements that are downloaded
    local: dict[str, bool] = field(default_factory=dict)  # the paths in the tree, and whether each is editable
    has_local: bool = False  # it also counts paths that lead out of the tree

    @property
    def named(self) -> list[str]:
        """The requirements that name a package, without their hashes."""
        return [line.partition(" --")[0] for line in self.remote if requirement_name(line)]

    @property
    def has_hashes(self) -> bool:
        return any("--hash" in line for line in self.remote)


def read(tree: Tree, folder: str, files: list[str]) -> Requirements:
    """Read files that pip is given in `folder`. An included file is found from the one that names it."""
    found = Requirements()
    waiting = [(path, False) for path in files]
    for path, is_constraint in waiting:
        text = tree.text(path)
        if text is None or len(waiting) > _MAX_FILES:
            found.unreadable.append(path)
            continue
        found.lines[path] = _logical_lines(text)
        if is_constraint:
            found.constraints.append(path)
        for line in found.lines[path]:
            include = _INCLUDE.fullmatch(line)
            if include and not _REMOTE.search(line):
                target = paths.resolve(dirname(path), include["path"].strip("'\""))
                entry = (target or "", not include["requirements"])
                if target and entry not in waiting:
                    waiting.append(entry)
            elif not is_constraint:
                _add_line(found, line, folder, dirname(path))
    return found


def _logical_lines(text: str) -> list[str]:
    # A comment does not go on in the next line, even if it ends with a backslash.
    joined = "\n".join(_COMMENT.sub("", line) for line in text.splitlines()).replace("\\\n", "")
    return [" ".join(line.split()) for line in joined.split("\n") if line.strip()]


def _add_line(found: Requirements, line: str, folder: str, file_folder: str) -> None:
    editable = _EDITABLE.match(line)
    target = line[editable.end() :] if editable else line
    if (links := _FIND_LINKS.fullmatch(line)) and (path := paths.resolve(file_folder, links["path"])):
        found.local[path] = False
        found.remote.append(f"--find-links {shlex.quote(paths.relative(path, folder))}")
    elif target.startswith("-") or _REMOTE.search(target) or (is_from_registry(target) and not editable):
        found.remote.append(line)
    else:
        found.has_local = True
        local = _LOCAL.match(target)
        # Unlike an included file, a package is found from the folder in which pip runs.
        if local and (path := paths.resolve(folder, local["path"].strip())) is not None:
            found.local[path] = bool(editable)
