"""The attempts of a race, side by side."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import HorizontalScroll, Vertical
from textual.widget import Widget
from textual.widgets import Static

from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.settings.choice import choose
from ramet.supervisor.text import one_line, span
from ramet.supervisor.ui.dialogs import Dialog
from ramet.supervisor.ui.diffs import Diffs, DiffView
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views import status, tables


class Race(Dialog[int]):
    """Gives the lane that the user picks."""

    AUTO_FOCUS = "DiffView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "app.focus_previous", priority=True),
        Binding("right", "app.focus_next", priority=True),
        Binding("enter", "pick"),
    ]

    def __init__(self, task: Task, link: Link, diffs: Diffs) -> None:
        super().__init__(one_line(f"Race {task.id}: {task.spec.objective}", 200))
        self._raced = task
        self._link = link
        self._diffs = diffs
        self._columns = {lane: (Static(classes="lane"), DiffView()) for lane in task.lanes}

    @property
    def attempts(self) -> list[Attempt]:
        return list(self._raced.latest.values())

    def body(self) -> Sequence[Widget]:
        return [
            HorizontalScroll(
                *(Vertical(*column, classes="column") for column in self._columns.values()), can_focus=False
            )
        ]

    def keys(self) -> Sequence[tuple[str, str]]:
        return [("\u2190\u2192", "choose"), ("\u2191\u2193", "scroll"), ("Enter", "merge this attempt")]

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(0.2, self._draw)

    def on_descendant_focus(self) -> None:
        self._draw()

    def action_pick(self) -> None:
        for lane, (_, view) in self._columns.items():
            if view.has_focus and self._raced.lane_state(lane) is State.REVIEW:
                self.dismiss(lane)

    def _draw(self) -> None:
        session = self._link.state
        assert session
        for lane, (head, view) in self._columns.items():
            attempt, choice = self._raced.latest.get(lane), choose(session.settings, self._raced.spec, lane)
            who = "" if self._raced.spec.command else choice.agent if choice.is_external else choice.model
            lines = [Text(one_line(f"Attempt {lane} {who or ''}", 60), "bold reverse" if view.has_focus else "bold")]
            change = self._diffs.known.get(attempt) if attempt else None
            if attempt:
                seconds = (attempt.stopped or (time.time() if self._link.live else session.updated)) - attempt.started
                facts = [tables.state_cell(status.shown_state(attempt, self._link.live)), Text(span(int(seconds)))]
                facts += [Text(status.spent(attempt.lane_usage))]
                lines += [
                    Text("  ").join(filter(None, facts)),
                    change.lines if change else Text(),
                    Text(one_line(attempt.reason or attempt.result or "", 300), "dim"),
                ]
            head.update(Text("\n").join(lines))
            view.show(change.patch if change else None if attempt else "It has not started.")
