"""The instructions of a session, once they are read."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct


class Document(Struct, frozen=True, kw_only=True):
    """The text of one file, as an agent is shown it."""

    path: str
    text: str
    folder: str = ""  # whose files it is about
    patterns: tuple[str, ...] = ()  # of the files in that folder that it is about, if it is a rule with `paths`
    importer: str | None = None
    in_worktree: bool = True  # an agent can read it for itself

    @property
    def scope(self) -> str:
        """The files that it is about, in words. It is empty if those are all."""
        prefix = f"{self.folder}/" if self.folder else ""
        return ", ".join(prefix + pattern for pattern in self.patterns) or prefix

    def is_about(self, path: str) -> bool:
        """Return whether it applies to a file or a folder, whose path is given from the root."""
        if self.folder and not f"{path}/".startswith(f"{self.folder}/"):
            return False
        inside = path[len(self.folder) :].lstrip("/")
        return not self.patterns or any(_matches(pattern, inside.split("/")) for pattern in self.patterns)


class Instructions(Struct, frozen=True, kw_only=True):
    """All the files of instructions, and what the user should know about those that were cut or skipped."""

    personal: tuple[Document, ...] = ()  # the user's own, for all projects
    standing: tuple[Document, ...] = ()  # every agent starts with these
    scoped: tuple[Document, ...] = ()  # an agent gets each of these when it first touches a file that it is about
    notices: tuple[str, ...] = ()


def _matches(pattern: str, names: Sequence[str]) -> bool:
    """Match as in .gitignore: a folder covers what is in it, and a pattern without a slash holds at any depth."""
    parts = pattern.removeprefix("./").strip("/").split("/")
    if "/" not in pattern.rstrip("/"):
        parts.insert(0, "**")
    reached = {0}  # the numbers of names that the parts so far can have taken
    for part in parts:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            # A folder such as [id] is meant as it is written more often than as a class of letters.
            fitting = [index for index, name in enumerate(names) if name == part or fnmatchcase(name, part)]
            reached = {index + 1 for index in fitting if index in reached}
        if not reached:
            return False
    return True
