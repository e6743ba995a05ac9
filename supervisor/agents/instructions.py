"""AGENTS.md, or else CLAUDE.md: what the user and the project want every agent to know."""

import codecs
import os
from functools import cache
from pathlib import Path

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.text import listing

_NAMES = ("AGENTS.md", "CLAUDE.md")
_MAX_BYTES = 32_768


@cache
def instructions(repo: Repository, commit: str) -> tuple[str, ...]:
    """Sections of the system prompt."""
    sections = []
    if own := _read(user_file(_NAMES[0])):
        sections.append(f"# The user's instructions for all projects\n{_text(own, None)}")
    for name in _NAMES:
        if data := _committed(repo, commit, name) or _untracked(repo, name):
            sections.append(f"# The project's instructions, from {name}\n{_text(data, name)}")
            break
    # In a folder that has both, AGENTS.md comes last and stays.
    nested = sorted((path for path in repo.paths(commit) if path.endswith(("/AGENTS.md", "/CLAUDE.md"))), reverse=True)
    if by_folder := {os.path.dirname(path): path for path in nested}:
        paths = listing(sorted(by_folder.values()), 50)
        sections.append(f"Before you change a file beneath one of these, read it and follow it too: {paths}")
    return tuple(sections)


def _committed(repo: Repository, commit: str, name: str) -> bytes | None:
    """Git follows a link only within the commit."""
    found = repo.git("cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{name}\n".encode(), check=False)
    header, _, content = found.out.partition(b"\n")
    return content if b" blob " in header else None


def _untracked(repo: Repository, name: str) -> bytes | None:
    return None if (repo.root / name).is_symlink() else _read(repo.root / name)


def _read(path: Path) -> bytes | None:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        return file.read(_MAX_BYTES + 1)


def _text(data: bytes, name: str | None) -> str:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = data[:_MAX_BYTES].decode(encoding, errors="replace").replace("\r\n", "\n").strip()
    return text + f"\n[It is cut here. Read the rest in {name}.]" * bool(name and len(data) > _MAX_BYTES)
