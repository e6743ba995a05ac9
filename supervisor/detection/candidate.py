"""A command that may be the project's check."""

import shlex
from dataclasses import dataclass, replace
from typing import Self

from ramet.supervisor.detection.languages import Language


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One way to run the tests of one language in one folder."""

    check: str
    language: Language
    source: str  # the file that suggests it
    setup: str | None = None
    folder: str = ""  # empty for the root
    from_ci: bool = False

    def in_folder(self, folder: str) -> Self:
        """Return this candidate, which was found in `folder`, as it is run from the root."""
        if not folder:
            return self
        enter = f"{change_to(folder)} && "
        return replace(
            self,
            check=enter + self.check,
            setup=enter + self.setup if self.setup else None,
            source=self.source if self.from_ci else f"{folder}/{self.source}",
            folder=folder,
        )


def change_to(folder: str) -> str:
    """Return the command that enters a folder of the project."""
    # With `./`, a name cannot pass for an option.
    place = f"./{folder}" if folder.startswith("-") else folder
    return f"cd {shlex.quote(place)}"
