"""Fetching the diffs and line counts that are on the screen, in a thread, and showing a diff."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ramet.supervisor.control.protocol import Peek
from ramet.supervisor.errors import RametError
from ramet.supervisor.log.states import WITH_WORKER
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.text import plain
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views.diff import patch, style_of

_MAX_BYTES = 4 << 20
_MAX_COLUMNS = 1000
_FILE = "\u25a0 "
# Looking into a running child starts a sandbox, so it is done seldom for a mere count.
_SECONDS = {True: (0.3, 2), False: (5, 20)}  # at least and at most, between two looks


class Change(NamedTuple):
    added: int
    removed: int
    patch: str | None
    sign: object
    time: float

    @property
    def lines(self) -> Text:
        if not self.added and not self.removed:
            return Text()
        return Text.assemble((f"+{self.added}", "green"), (f" -{self.removed}" * bool(self.removed), "red"))


class Diffs:
    def __init__(self, link: Link) -> None:
        self.known: dict[Attempt, Change] = {}
        self._link = link

    def fetch(self, whole: Sequence[Attempt], counted: Sequence[Attempt]) -> None:
        """It looks into at most one running child whose diff is not shown."""
        for attempt in whole:
            self._fetch(attempt, whole=True)
        for attempt in sorted(counted, key=lambda one: self.known[one].time if one in self.known else 0):
            if attempt not in whole and self._fetch(attempt, whole=False) and self._runs(attempt):
                break

    def _runs(self, attempt: Attempt) -> bool:
        return self._link.live and attempt.state in WITH_WORKER and not attempt.read_only

    def _fetch(self, attempt: Attempt, *, whole: bool) -> bool:
        link, before, runs = self._link, self.known.get(attempt), self._runs(attempt)
        with suppress(RametError, OSError):
            sign = link.require_folder().transcript_reader(attempt).path.stat().st_size if runs else attempt.tip
            if before and (before.patch is not None or not whole):
                age, (least, most) = time.monotonic() - before.time, _SECONDS[whole]
                if age < (most if sign == before.sign else least) if runs else sign == before.sign:
                    return False
            tip = (runs and link.call(Peek(attempt.task.id, attempt.lane))) or attempt.tip
            counts = [
                line.split("\t")
                for line in link.repo.git("diff-tree", "-r", "-M", "--numstat", attempt.base, tip).text.splitlines()
            ]
            added, removed = (sum(int(row[side]) for row in counts if row[side].isdigit()) for side in (0, 1))
            text = text_of(patch(link.repo, attempt.base, tip, stat=False)) if whole else None
            self.known[attempt] = Change(added, removed, text, sign, time.monotonic())
        return True


def text_of(data: bytes) -> str:
    return data[:_MAX_BYTES].decode(errors="replace") + "\n`ramet diff` shows the rest." * (len(data) > _MAX_BYTES)


def _with_short_headers(lines: Sequence[str]) -> Iterator[str]:
    """One line for each file, in place of git's four."""
    in_header = False
    for line in lines:
        if line.startswith("diff --git "):
            in_header, names = True, line.replace('"', "").removeprefix("diff --git a/")
            yield _FILE + (
                names[: len(names) // 2 - 1] if names.endswith(f" b/{names[: len(names) // 2 - 1]}") else names
            )
        elif not (in_header := in_header and not line.startswith("@@")) or not line.startswith(
            ("index ", "--- ", "+++ ")
        ):
            yield line


class DiffView(ScrollView, can_focus=True):
    """Only the lines in sight are drawn, so length costs nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.patch: str | None = None
        self._lines = ["Loading\u2026"]

    def show(self, text: str | None) -> None:
        if text != self.patch:
            self.patch = text
            lines = plain("Loading\u2026" if text is None else text or "No changes.").rstrip("\n").split("\n")
            self._lines = [line[:_MAX_COLUMNS].expandtabs(4) for line in _with_short_headers(lines)]
            self.virtual_size = Size(max(map(cell_len, self._lines)), len(self._lines))
            self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        line = self._lines[top + y] if top + y < len(self._lines) else ""
        return strip_of(self, Text.assemble((line, "bold" if line.startswith(_FILE) else style_of(line[:2]))), left)


def strip_of(view: ScrollView, text: Text, left: int = 0) -> Strip:
    return (
        Strip(text.render(view.app.console))
        .crop_extend(left, left + view.size.width, None)
        .apply_style(view.rich_style)
    )
