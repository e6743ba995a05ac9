"""Copying the skills of Claude Code and Codex."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.library import Entry, Library, project_folder, subfolders
from ramet.supervisor.settings.userfiles import user_file

VENDORS = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


@dataclass(frozen=True)
class Imported:
    name: str
    source: str
    path: str | None  # None if it was left out
    reason: str | None = None


def import_skills(source: str | None, root: Path | None, *, replace: bool) -> Iterator[Imported]:
    """`source` is a vendor, a folder of skills or one skill's folder. By default it is both vendors."""
    for place, target in _routes(source, root):
        found = Library()
        found.add([place] if (place / "SKILL.md").exists() else subfolders(place), "user")
        yield from (Imported(folder.name, str(folder), None, error) for folder, error in found.broken.items())
        for entry in found.skills.values():
            try:
                yield Imported(entry.name, str(entry.path.parent), str(_copy(entry, target / entry.name, replace)))
            except (BadInput, OSError) as error:
                yield Imported(entry.name, str(entry.path.parent), None, str(error))


def _routes(source: str | None, root: Path | None) -> Iterator[tuple[Path, Path]]:
    """A project's skills stay with the project."""
    if source and source not in VENDORS:
        if not os.path.isdir(source):
            raise BadInput(f'"{source}" is not claude, codex or a folder.')
        yield Path(source).resolve(), user_file("skills")
        return
    for vendor in [source] if source else VENDORS:
        yield Path(os.environ.get(VENDORS[vendor]) or Path.home() / f".{vendor}", "skills"), user_file("skills")
        if root and root != Path.home():
            yield root / f".{vendor}" / "skills", project_folder(root)


def _copy(entry: Entry, target: Path, replace: bool) -> Path:
    if os.path.lexists(target) and not replace:
        raise BadInput(f"{target} exists. --force replaces it.")
    entry.require_small()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        draft = Path(scratch, "new")
        shutil.copytree(entry.path.parent, draft, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        (draft / entry.path.name).unlink()  # which may be a link to elsewhere
        shutil.copyfile(entry.path, draft / "SKILL.md")
        if os.path.lexists(target):
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return target
