"""The user's "always" answers. They are kept for each repository, outside it, where the user can edit them."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from ramet.supervisor.approvals.judge import covers
from ramet.supervisor.approvals.prefixes import is_open
from ramet.supervisor.log import events as e
from ramet.supervisor.settings.access import Prefixes
from ramet.supervisor.settings.userfiles import editing, read_user_file, user_file
from ramet.supervisor.settings.values import convert_value
from ramet.supervisor.text import encodable

STORE = "approved.toml"


class _Table(Struct):
    exact: Prefixes = ()
    prefix: Prefixes = ()


class Saved(Struct, frozen=True):
    """The subjects that are always allowed: exactly these, and the plain commands that start with a prefix."""

    exact: tuple[str, ...] = ()
    prefix: tuple[str, ...] = ()

    def allows(self, subject: str) -> bool:
        # An open prefix cannot be given, but a file or a log from an earlier release may hold one.
        return subject in self.exact or any(covers(prefix, subject) and not is_open(prefix) for prefix in self.prefix)

    def plus(self, asked: e.ApprovalAsked, decided: e.ApprovalDecided | None) -> "Saved":
        """Return these answers together with `decided`, if that is an "always"."""
        if not decided or not decided.always:
            return self
        prefixes = [prefix for prefix in (*self.prefix, decided.prefix) if prefix]
        wider = Saved(self.exact, tuple(dict.fromkeys(prefixes)))
        subjects = (question.subject for question in asked.questions if not wider.allows(question.subject))
        return Saved((*self.exact, *subjects), wider.prefix)


def load(root: Path) -> Saved:
    """Return the answers that are saved for the repository at `root`."""
    return _read(read_user_file(STORE), root)


def store(root: Path, asked: e.ApprovalAsked, decided: e.ApprovalDecided) -> None:
    """Add an "always" answer to those that are saved for the repository at `root`."""
    with editing(STORE) as document:
        saved = _read(document, root).plus(asked, decided)
        document[encodable(str(root))] = {"exact": saved.exact, "prefix": saved.prefix}


def _read(document: dict[str, object], root: Path) -> Saved:
    table = document.get(encodable(str(root)), {})
    found = convert_value(table, Annotated[_Table, Meta(description="a table")], f"{user_file(STORE)}: {root}")
    return Saved(found.exact, found.prefix)
