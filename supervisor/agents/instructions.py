"""AGENTS.md, or else CLAUDE.md: what the user and the project want every agent to know."""

import os
import re
from functools import cache
from pathlib import Path

from ramet.supervisor import textfile
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.text import listing

_NAMES = ("AGENTS.md", "CLAUDE.md")
_MAX_BYTES = 32_768
_MAX_BLOB_BYTES = 4 << 20


@cache
def instructions(repo: Repository, commit: str) -> tuple[str, ...]:
    """Return the sections of the system prompt that hold or point to the instructions."""
    sections = []
    if own := _read(user_file(_NAMES[0])):
        sections.append(f"# The user's instructions for all projects\n{_text(own, None)}")
    for name in _NAMES:
        if data := _committed(repo, commit, name) or _untracked(repo, name):
            sections.append(f"# The project's instructions, from {name}\n{_text(data, name)}")
            break
    if nested := _nested_files(repo, commit):
        paths = listing(nested, 50)
        sections.append(f"Before you change a file beneath one of these, read it and follow it too: {paths}")
    return tuple(sections)


def _nested_files(repo: Repository, commit: str) -> list[str]:
    """Return one file of instructions for each subfolder that has any."""
    paths = [path for path in repo.paths(commit) if path.endswith(("/AGENTS.md", "/CLAUDE.md"))]
    # In a folder that has both, AGENTS.md comes last and stays.
    by_folder = {os.path.dirname(path): path for path in sorted(paths, reverse=True)}
    return sorted(by_folder.values())


def _committed(repo: Repository, commit: str, name: str) -> bytes | None:
    """Return the file as it was committed. Git follows a link only within the commit."""
    wanted = f"{commit}:{name}\n".encode()
    header = repo.git("cat-file", "--batch-check", "--follow-symlinks", stdin=wanted, check=False).out
    found = re.match(rb"(\w+) blob (\d+)\n", header)
    if not found:
        return None
    # Git cannot be asked for only the start of a file.
    if int(found[2]) > _MAX_BLOB_BYTES:
        return f"[It is too large to show. Read its start in {name}.]".encode()
    return repo.git("cat-file", "blob", found[1].decode(), check=False).out


def _untracked(repo: Repository, name: str) -> bytes | None:
    return None if (repo.root / name).is_symlink() else _read(repo.root / name)


def _read(path: Path) -> bytes | None:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    return textfile.read_start(path, _MAX_BYTES + 1)


def _text(data: bytes, name: str | None) -> str:
    """Return the start of a file as text. `name` is where the agent can read the rest, if it can."""
    text = textfile.decode(data[:_MAX_BYTES], errors="replace").replace("\r\n", "\n").strip()
    if name and len(data) > _MAX_BYTES:
        text += f"\n[It is cut here. Read the rest in {name}.]"
    return text
