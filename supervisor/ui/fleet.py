"""The fleet as a tree. Only the rows in sight are drawn, so a thousand cost what ten do."""

import time
from itertools import pairwise
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import listing, one_line, span
from ramet.supervisor.ui import fleet_order
from ramet.supervisor.ui.diffs import Diffs, strip_of
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views import status, tables


class Fleet(ScrollView, can_focus=True):
    """The selection is a task and not a place, so it stays put when rows move."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(keys, f"move({rows})", show=False) for keys, rows in (("up,k", -1), ("down,j", 1), ("pageup", -10))),
        *(
            Binding(keys, f"move({rows})", show=False)
            for keys, rows in (("pagedown", 10), ("home", -(10**9)), ("end", 10**9))
        ),
        Binding("enter", "app.focus_next", show=False),
    ]

    def __init__(self, link: Link, diffs: Diffs) -> None:
        super().__init__()
        self.rows: list[fleet_order.Row] = []
        self.selected: Task | None = None
        self.wanted = self._applied = ""
        self._link = link
        self._diffs = diffs
        self._name_width = 0

    @property
    def in_sight(self) -> list[Task]:
        top = self.scroll_offset.y
        return [row.task for row in self.rows[top : top + self.size.height]]

    def sort_rows(self, *, entered: bool = False) -> None:
        """The selected task stays, even if it no longer fits the filter, until the filter changes."""
        state, keep = self._link.state, self.selected if self.wanted == self._applied else None
        self.rows, self._applied = (
            fleet_order.ordered(state, self._link.live, self.wanted, keep) if state else [],
            self.wanted,
        )
        self._name_width = max((len(row.branch) + len(row.task.id) for row in self.rows), default=0)
        self.virtual_size = Size(0, len(self.rows))
        if self.selected and self._place() is None:
            ends = (
                row.task
                for row, below in pairwise([*self.rows, None])
                if row and not (below and below.task.parent is row.task)
            )
            self.select(next(ends, None) if self.wanted else None)
        if (
            self.selected is None
            and state
            and self.rows
            and (state.lead or not state.interactive or entered or self.has_focus)
        ):
            self.select(state.lead if state.lead and not self.wanted else self.rows[0].task)
        if self.has_focus:
            self._reveal()
        self.refresh()

    def select(self, task: Task | None) -> None:
        self.selected = task
        self._reveal()
        self.refresh()

    def action_move(self, by: int) -> None:
        if self.rows:
            self.select(self.rows[min(max((self._place() or 0) + by, 0), len(self.rows) - 1)].task)

    def on_focus(self) -> None:
        self.sort_rows(entered=True)

    def on_click(self, event: events.Click) -> None:
        for row in self.rows[self.scroll_offset.y + event.y :][:1]:
            self.select(row.task)

    def heading(self) -> Text:
        return self._line(Text(" "), *map(Text, ("TASK", "STATE", "TIME", "COST", "LINES", "STEP")))

    def render_line(self, y: int) -> Strip:
        if (number := self.scroll_offset.y + y) >= len(self.rows):
            return strip_of(self, Text())
        (task, branch), link = self.rows[number], self._link
        assert link.state
        seconds = None if task.observer else task.seconds(time.time() if link.live else link.state.updated)
        change = self._diffs.known.get(task.attempt) if task.attempt else None
        line = self._line(
            Text("!", "bold magenta") if fleet_order.needs_the_user(task) else Text(" "),
            Text.assemble((branch, "dim"), (one_line(task.id, 80), "bold" if task is self.selected else "")),
            tables.state_cell(fleet_order.state_of(task, link.live)),
            Text("" if seconds is None else span(int(seconds))),
            Text(status.spent(task.usage)),
            change.lines if change else Text(),
            self._note(task),
        )
        if task is self.selected and self.has_focus:
            line = Text.assemble((line.plain, "reverse"))
        return strip_of(self, line)

    def _line(self, mark: Text, *cells: Text) -> Text:
        room = self.scrollable_content_region.width or self.app.size.width
        name = min(max(self._name_width, 4), max(room // 4, 16))
        widths = (name, 9, -6, -8, 9, max(room - name - 39, 1))
        line = Text.assemble(mark)
        for cell, width, gap in zip(cells, widths, (2, 0, 1, 2, 1, 0), strict=True):
            cell = Text.assemble(cell)
            cell.truncate(abs(width), overflow="ellipsis")
            cell.align("right" if width < 0 else "left", abs(width))
            line.append_text(Text.assemble(cell, " " * gap))
        line.truncate(room)
        return line

    def _note(self, task: Task) -> Text:
        assert self._link.state
        if task.observer:
            return Text(status.observer_note(task), "dim")
        if fleet_order.asks(task) or task.state is State.REVIEW:
            return Text(
                "your approval" if fleet_order.asks(task) else "your pick" if len(task.lanes) > 1 else "your review",
                "magenta",
            )
        activity = None if task.ending else self._link.activities.get(task.id)
        note = (
            (activity and activity.step)
            or status.shown_reason(self._link.state, task, self._link.live)
            or status.story(task)
        )
        clash = task.overlaps[-1] if task.overlaps and task.state not in FINAL else None
        warning = (
            one_line(f"may conflict: {listing(clash.paths, 1)} ({listing(clash.others, 1)})") + " " if clash else ""
        )
        return Text.assemble((warning, "magenta"), (one_line(note or "", 200), "dim"))

    def _place(self) -> int | None:
        return next((number for number, row in enumerate(self.rows) if row.task is self.selected), None)

    def _reveal(self) -> None:
        if (place := self._place()) is not None:
            self.scroll_to_region(Region(0, place, 1, 1), animate=False, immediate=True)
