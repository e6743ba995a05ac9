"""The patch that `ramet diff` shows, for one task or for a whole session."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from rich.text import Text

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.command import TooMuchOutput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import LOST_WORK
from ramet.supervisor.merge.result_branch import commit_to_adopt, not_adopted
from ramet.supervisor.merge.rounds import base_of_all_rounds
from ramet.supervisor.text import plain
from ramet.supervisor.views import tables
from ramet.supervisor.views.status import UNSAVED, only_with_parents

_DIFF = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M")
# The first prefix that a line starts with decides its style.
_STYLES = {"+++": "bold", "---": "bold", "diff ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def commits_to_compare(repo: Repository, folder: SessionFolder, name: str | None, lane: int | None) -> tuple[str, str]:
    """Return the two commits to compare for the task `name`, or for the whole session if there is no name."""
    if not name:
        session = folder.read()
        if note := only_with_parents(session):
            print(plain(f"{note} `ramet diff ID` shows it."), file=sys.stderr)
        return session.foundation, _tip_to_show(session)

    snapshot = None
    with suppress(NotRunning):
        snapshot = call(folder, protocol.Peek(name, lane))
    session = folder.read()
    attempt = session.task(name).attempt_in(lane)
    if attempt is None:
        return session.start.base, session.start.base
    if attempt.lost:
        raise RametError(f'"{name}" has no diff: {LOST_WORK}.')
    if attempt.state not in FINAL and not session.stop and not folder.is_live():
        print(f"The supervisor died, so this may not be all of its work: {UNSAVED}.", file=sys.stderr)
    return base_of_all_rounds(repo, attempt), snapshot or attempt.tip


def _tip_to_show(session: Session) -> str:
    """Return the tip of the root line, or that of the result branch if the user has committed on top of it."""
    if not session.lines:
        return session.foundation
    tip = session.lines[e.ROOT].tip
    if session.start.in_place:
        return tip
    repo = Repository(Path(session.repository))
    commit = commit_to_adopt(repo, session)
    if commit is None:
        return tip
    if not repo.is_ancestor(tip, commit):
        raise not_adopted(session)
    print(f"This includes your commits on {session.start.branch}, which have not been checked yet.", file=sys.stderr)
    return commit


def patch(repo: Repository, old: str, new: str, *, stat: bool) -> bytes:
    """Return the difference between two commits, for a person to read."""
    try:
        return repo.git(*_DIFF, "--stat" if stat else "--patch", old, new).out
    except TooMuchOutput as error:
        raise RametError(too_large(error, old, new)) from None


def write_patch(repo: Repository, old: str, new: str, file: BinaryIO, *, stat: bool) -> None:
    """Write a patch of any size. It holds binary files too, and `git apply` takes it."""
    written = 0

    def copy(output: BinaryIO) -> None:
        nonlocal written
        if written:
            raise RametError("git was interrupted, so the patch is not whole. Run the command again.")
        while piece := output.read(1 << 16):
            file.write(piece)
            written += len(piece)

    repo.git.stream(copy, *_DIFF, "--stat" if stat else "--binary", old, new)


def too_large(error: TooMuchOutput, old: str, new: str) -> str:
    """Say that a patch is over the limit, and how else to get it."""
    return f"The patch is too large: {error}. To write it to a file: git diff {old[:12]} {new[:12]} > FILE"


def print_coloured(data: bytes) -> None:
    """Print a patch in colour, with its control characters made harmless."""
    lines = plain(data.decode(errors="replace")).split("\n")[:-1]
    if lines:
        styled = (Text(line, style_of(line)) for line in lines)
        tables.console().print(Text("\n").join(styled), soft_wrap=True)


def style_of(line: str) -> str:
    """Return the Rich style for one line of a patch."""
    for prefix, style in _STYLES.items():
        if line.startswith(prefix):
            return style
    return ""
