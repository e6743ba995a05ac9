"""`ramet diff`."""

import sys
from contextlib import suppress

from rich.text import Text

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import FINAL
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.text import plain
from ramet.supervisor.views import tables
from ramet.supervisor.views.status import UNSAVED

_STYLES = (("+++", "bold"), ("---", "bold"), ("diff ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


def ends(folder: SessionFolder, name: str | None, lane: int | None) -> tuple[str, str]:
    """The two commits to compare."""
    peeked = None
    if name:
        with suppress(NotRunning):
            peeked = call(folder, protocol.Peek(name, lane))
    session = folder.read()
    if not name:
        return session.foundation, session.lines[e.ROOT].tip if session.lines else session.foundation
    attempt = session.task(name).attempt_in(lane)
    if attempt is None:
        return session.start.base, session.start.base
    if attempt.state not in FINAL and not session.stop and not folder.is_live():
        print(f"The supervisor died, so this may not be all of its work: {UNSAVED}.", file=sys.stderr)
    return attempt.base, peeked or attempt.tip


def patch(repo: Repository, old: str, new: str, *, stat: bool, exact: bool = False) -> bytes:
    """An `exact` patch holds binary files too, and `git apply` takes it."""
    form = "--stat" if stat else "--binary" if exact else "--patch"
    return repo.git("-c", "core.quotePath=false", "diff-tree", "-r", "-M", form, old, new).out


def print_coloured(data: bytes) -> None:
    lines = plain(data.decode(errors="replace")).split("\n")[:-1]
    styled = (Text(line, style_of(line)) for line in lines)
    if lines:
        tables.console().print(Text("\n").join(styled), soft_wrap=True)


def style_of(line: str) -> str:
    return next((style for start, style in _STYLES if line.startswith(start)), "")
