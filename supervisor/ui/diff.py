"""`ramet diff`."""

from contextlib import suppress

from rich.text import Text

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.text import plain
from ramet.supervisor.ui import look

_STYLES = (("+++", "bold"), ("---", "bold"), ("diff ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


def ends(folder: SessionFolder, name: str | None) -> tuple[str, str]:
    """The two commits to compare."""
    peeked = None
    if name:
        with suppress(NotRunning):
            peeked = call(folder, protocol.Peek(name))
    session = folder.read()
    base = session.start.base
    if not name:
        return base, session.lines[e.ROOT].tip if session.lines else base
    attempt = session.task(name).attempt
    return (attempt.start, peeked or attempt.tip) if attempt else (base, base)


def patch(repo: Repository, old: str, new: str, *, stat: bool, exact: bool = False) -> bytes:
    """An `exact` patch holds binary files too, and `git apply` takes it."""
    form = "--stat" if stat else "--binary" if exact else "--patch"
    return repo.git("-c", "core.quotePath=false", "diff-tree", "-r", "-M", form, old, new).out


def print_coloured(data: bytes) -> None:
    lines = plain(data.decode(errors="replace")).split("\n")[:-1]
    styled = (Text(line, next((style for start, style in _STYLES if line.startswith(start)), "")) for line in lines)
    if lines:
        look.console().print(Text("\n").join(styled), soft_wrap=True)
