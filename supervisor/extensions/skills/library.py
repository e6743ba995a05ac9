"""Finding skills. The project's come before the user's, and those before the built-in ones."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.frontmatter import read_body, read_fields
from ramet.supervisor.log.events import Skill
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.text import did_you_mean, one_line

NAME = re.compile(r"\w[\w.-]{0,63}")
MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    level: str
    path: Path

    def load(self) -> Skill:
        self.require_small()
        return Skill(self.name, read_body(self.path), None if self.level == "built-in" else str(self.path.parent))

    def require_small(self) -> None:
        files = (path for path in self.path.parent.rglob("*") if ".git" not in path.relative_to(self.path.parent).parts)
        if sum(path.lstat().st_size for path in files) > MAX_BYTES:
            raise BadInput(
                f"{self.path.parent} is over the limit of {MAX_BYTES >> 20} MiB for a skill. Make it smaller."
            )


@dataclass
class Library:
    skills: dict[str, Entry] = field(default_factory=dict)
    broken: dict[Path, str] = field(default_factory=dict)  # by folder

    def add(self, folders: Iterable[Path], level: str) -> None:
        for folder in folders:
            found = [path for path in sorted(folder.glob("*")) if path.name.lower() == "skill.md"]
            try:
                for entry in [_entry(path, level) for path in found[:1]]:
                    self.skills.setdefault(entry.name, entry)
            except BadInput as error:
                self.broken[folder] = str(error)

    def find(self, name: str) -> Entry:
        if name in self.skills:
            return self.skills[name]
        fault = next((error for folder, error in self.broken.items() if folder.name == name), None)
        hint = did_you_mean(name, self.skills) or " `ramet skills list` shows them."
        raise BadInput(fault or f'There is no skill "{one_line(name)}".{hint}')


def project_folder(root: Path) -> Path:
    return root / ".ramet" / "skills"


def discover(root: Path | None) -> Library:
    library = Library()
    places = [(project_folder(root), "project"), (root / ".agents" / "skills", "project")] if root else []
    places += [(user_file("skills"), "user"), (Path.home() / ".agents" / "skills", "user")]
    for place, level in [*places, (Path(__file__).parent / "builtin", "built-in")]:
        library.add(subfolders(place), level)
    return library


def subfolders(place: Path) -> list[Path]:
    return [path for path in sorted(place.glob("*")) if os.path.isdir(path) and not path.name.startswith(".")]


def _entry(path: Path, level: str) -> Entry:
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a file.")
    fields = read_fields(path)
    name = re.sub(r"\s+", "-", fields.get("name") or path.parent.name)
    if not NAME.fullmatch(name):
        raise BadInput(f'{path}: the name "{one_line(name)}" must be up to 64 letters, digits, dots and hyphens.')
    if not fields.get("description"):
        raise BadInput(f'{path} has no description. Add a line "description: ..." to its front matter.')
    return Entry(name, fields["description"], level, path)
