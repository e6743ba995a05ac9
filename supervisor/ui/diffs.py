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
from ramet.supervisor.merge.rounds import base_of_all_rounds
from ramet.supervisor.text import plain
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views.diff import patch, style_of

_MAX_BYTES = 4 << 20
_MAX_COLUMNS = 1000
_FILE_MARK = "\u25a0 "
_LOADING = "Loading\u2026"


class _Interval(NamedTuple):
    """The seconds between two looks into a running child, by whether its transcript has grown meanwhile."""

    if_active: float
    if_quiet: float


# Looking into a running child starts a sandbox, so it is done seldom for a mere count.
_FOR_PATCH = _Interval(if_active=0.3, if_quiet=2)
_FOR_COUNTS = _Interval(if_active=5, if_quiet=20)


class _Change(NamedTuple):
    added: int
    removed: int
    patch: str | None  # None if only the counts were fetched
    version: int | str  # the size of a running attempt's transcript, or else its commit
    fetched_at: float


class Diffs:
    """A cache of what each attempt's lane has changed. One thread fills it, and the interface's thread reads it."""

    def __init__(self, link: Link) -> None:
        self._known: dict[Attempt, _Change] = {}
        self._bases: dict[Attempt, str] = {}
        self._link = link

    def patch_of(self, attempt: Attempt) -> str | None:
        """Return the attempt's diff, or None if it has not been fetched yet."""
        change = self._known.get(attempt)
        return change.patch if change else None

    def line_counts(self, attempt: Attempt | None) -> Text:
        """Return how many lines the attempt adds and removes, as in `+12 -3`, if that is known."""
        change = self._known.get(attempt) if attempt else None
        if change is None or not (change.added or change.removed):
            return Text()
        removed = f" -{change.removed}" if change.removed else ""
        return Text.assemble((f"+{change.added}", "green"), (removed, "red"))

    def fetch(self, with_patch: Sequence[Attempt], counted: Sequence[Attempt]) -> None:
        """Fetch what is out of date. This looks into at most one running child whose diff is not shown."""
        for attempt in with_patch:
            self._fetch_if_due(attempt, with_patch=True)
        for attempt in sorted(counted, key=self._fetched_at):
            if attempt in with_patch:
                continue
            looked = self._fetch_if_due(attempt, with_patch=False)
            if looked and self._is_running(attempt):
                break

    def _fetched_at(self, attempt: Attempt) -> float:
        return self._known[attempt].fetched_at if attempt in self._known else 0

    def _is_running(self, attempt: Attempt) -> bool:
        return self._link.live and attempt.state in WITH_WORKER and not attempt.read_only

    def _fetch_if_due(self, attempt: Attempt, *, with_patch: bool) -> bool:
        """Return whether a look was due. One that fails is simply tried again later."""
        running = self._is_running(attempt)
        with suppress(RametError, OSError):
            version = self._transcript_size(attempt) if running else attempt.tip
            if not self._is_due(attempt, version, running=running, with_patch=with_patch):
                return False
            snapshot = self._link.call(Peek(attempt.task.id, attempt.lane)) if running else None
            tip = snapshot or attempt.tip
            base = self._base_of(attempt)
            added, removed = self._count_lines(base, tip)
            text = patch_text(patch(self._link.repo, base, tip, stat=False)) if with_patch else None
            self._known[attempt] = _Change(added, removed, patch=text, version=version, fetched_at=time.monotonic())
        return True

    def _base_of(self, attempt: Attempt) -> str:
        if attempt not in self._bases:
            self._bases[attempt] = base_of_all_rounds(self._link.repo, attempt)
        return self._bases[attempt]

    def _transcript_size(self, attempt: Attempt) -> int:
        return self._link.require_folder().transcript_reader(attempt).path.stat().st_size

    def _is_due(self, attempt: Attempt, version: int | str, *, running: bool, with_patch: bool) -> bool:
        before = self._known.get(attempt)
        if before is None or (with_patch and before.patch is None):
            return True
        changed = version != before.version
        if not running:
            return changed
        interval = _FOR_PATCH if with_patch else _FOR_COUNTS
        age = time.monotonic() - before.fetched_at
        return age >= (interval.if_active if changed else interval.if_quiet)

    def _count_lines(self, base: str, tip: str) -> tuple[int, int]:
        added = 0
        removed = 0
        for line in self._link.repo.git("diff-tree", "-r", "-M", "--numstat", base, tip).text.split("\n"):
            fields = line.split("\t")
            if fields[0].isdigit():  # a binary file has dashes in place of counts
                added += int(fields[0])
                removed += int(fields[1])
        return added, removed


class DiffView(ScrollView, can_focus=True):
    """A diff in colour. Only the lines in sight are drawn, so length costs nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._patch: str | None = None
        self._lines = [_LOADING]

    def show(self, text: str | None) -> None:
        """Show a diff. None stands for one that is still being fetched."""
        if text == self._patch:
            return
        self._patch = text
        if text is None:
            text = _LOADING
        lines = plain(text or "No changes.").rstrip("\n").split("\n")
        self._lines = [line[:_MAX_COLUMNS].expandtabs(4) for line in _with_short_headers(lines)]
        self.virtual_size = Size(max(map(cell_len, self._lines)), len(self._lines))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        line = self._lines[top + y] if top + y < len(self._lines) else ""
        style = "bold" if line.startswith(_FILE_MARK) else style_of(line[:2])
        return strip_of(self, Text.assemble((line, style)), left)


def patch_text(data: bytes) -> str:
    """Return as much of a patch as the interface shows."""
    text = data[:_MAX_BYTES].decode(errors="replace")
    if len(data) > _MAX_BYTES:
        text += "\n`ramet diff` shows the rest."
    return text


def strip_of(view: ScrollView, text: Text, left: int = 0) -> Strip:
    """Render one line of a view that draws its own lines, from column `left` and exactly as wide as the view."""
    strip = Strip(text.render(view.app.console))
    return strip.crop_extend(left, left + view.size.width, None).apply_style(view.rich_style)


def _with_short_headers(lines: Sequence[str]) -> Iterator[str]:
    """Yield a patch's lines with one heading for each file, in place of git's four."""
    in_header = False
    for line in lines:
        if line.startswith("diff --git "):
            in_header = True
            yield _FILE_MARK + _file_name(line)
            continue
        if line.startswith("@@"):
            in_header = False
        if not (in_header and line.startswith(("index ", "--- ", "+++ "))):
            yield line


def _file_name(header: str) -> str:
    """Return the name in `diff --git a/NAME b/NAME`, or both names if the file is renamed."""
    names = header.replace('"', "").removeprefix("diff --git a/")
    # A name may hold spaces, so the line is cut in half, and not at a space.
    first = names[: len(names) // 2 - 1]
    return first if names.endswith(f" b/{first}") else names
