"""The files that an agent's instructions pull in with `@path`. They steer that agent as the instructions do."""

import os
import re
from functools import cache
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.textfile import decode, read_start

_IMPORTERS = ("AGENTS.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md")
_IMPORT = re.compile(r"(?<![\w`])@((?:\\ |[^\s`])+)")
_PUNCTUATION = ".,;:!?)]*_\"'"
_MAX_BYTES = 1 << 20
_MAX_FILES = 1000


@cache
def imported_files(repo: Repository) -> frozenset[str]:
    """Return the paths in the checkout that its instructions import, at any remove, whether they exist or not."""
    pathspecs = [f":(glob,icase)**/{name}" for name in _IMPORTERS]
    tracked = repo.git("ls-files", "-z", "--", *pathspecs).fields
    personal = [*_IMPORTERS, ".claude/CLAUDE.md"]  # these may be untracked
    unread = [repo.root / path for path in dict.fromkeys([*personal, *tracked])]
    found: set[Path] = set()
    for _ in range(_MAX_FILES):
        if not unread:
            break
        new = {path for path in _imports_of(unread.pop(0)) if repo.root in path.parents} - found
        found |= new
        unread += sorted(filter(os.path.isfile, new))
    return frozenset(str(path.relative_to(repo.root)) for path in found)


def _imports_of(file: Path) -> set[Path]:
    """Return what one file may import. Where tools could read a name in several ways, each of them counts."""
    if not os.path.isfile(file):
        return set()
    try:
        text = decode(read_start(file, _MAX_BYTES), errors="replace")
    except BadInput:
        return set()
    names = set()
    for written in _IMPORT.findall(text.replace("\0", " ")):
        name = written.replace("\\ ", " ").partition("#")[0]
        names |= {name, name.rstrip(_PUNCTUATION)}
    folders = {file.parent, Path(os.path.realpath(file)).parent}
    paths = [folder / os.path.expanduser(name) for folder in folders for name in names if name]
    return {Path(resolve(path)) for path in paths for resolve in (os.path.normpath, os.path.realpath)}
