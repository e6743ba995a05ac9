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

# The variable that can move each vendor's folder.
VENDORS = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}


@dataclass(frozen=True)
class Imported:
    """One skill that an import found, and where it was copied to or why it was not."""

    name: str
    source: str
    path: str | None  # None if it was left out
    reason: str | None = None


def import_skills(source: str | None, root: Path | None, *, replace: bool) -> Iterator[Imported]:
    """Copy the skills of `source`: a vendor, a folder of skills or one skill's folder. None means both vendors."""
    for origin, destination in _origins_and_destinations(source, root):
        found = Library()
        folders = [origin] if (origin / "SKILL.md").exists() else subfolders(origin)
        found.add(folders, "user")
        for folder, reason in found.broken.items():
            yield Imported(name=folder.name, source=str(folder), path=None, reason=reason)
        for entry in found.skills.values():
            try:
                copied = _copy(entry, destination / entry.name, replace)
            except (BadInput, OSError) as error:
                yield Imported(name=entry.name, source=str(entry.path.parent), path=None, reason=str(error))
            else:
                yield Imported(name=entry.name, source=str(entry.path.parent), path=str(copied))


def _origins_and_destinations(source: str | None, root: Path | None) -> Iterator[tuple[Path, Path]]:
    """Yield each folder to copy from, with the folder to copy into. A project's skills stay with the project."""
    if source and source not in VENDORS:
        if not os.path.isdir(source):
            raise BadInput(f'"{source}" is not claude, codex or a folder.')
        yield Path(source).resolve(), user_file("skills")
        return
    vendors = [source] if source else list(VENDORS)
    for vendor in vendors:
        vendor_home = os.environ.get(VENDORS[vendor]) or Path.home() / f".{vendor}"
        yield Path(vendor_home, "skills"), user_file("skills")
        if root and root != Path.home():
            yield root / f".{vendor}" / "skills", project_folder(root)


def _copy(entry: Entry, target: Path, replace: bool) -> Path:
    """Copy a skill's folder to `target`, where it appears whole or not at all."""
    if os.path.lexists(target) and not replace:
        raise BadInput(f"{target} exists. --force replaces it.")
    entry.require_small()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        draft = Path(scratch, "new")
        shutil.copytree(entry.path.parent, draft, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        # The skill's file may be a link to elsewhere, so its content takes the place of the copied link.
        (draft / entry.path.name).unlink()
        shutil.copyfile(entry.path, draft / "SKILL.md")
        if os.path.lexists(target):
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return target
