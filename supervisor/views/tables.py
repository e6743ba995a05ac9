"""Pieces that several views share. Text from tasks is always wrapped in `Text`, so it is never read as markup."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import StyleType
from rich.text import Text

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import one_line

_COLOURS = {
    State.RUNNING: "cyan",
    State.MERGING: "cyan",
    State.WAITING: "blue",
    State.PAUSED: "yellow",
    State.REVIEW: "yellow",
    State.MERGED: "green",
    State.UNCHANGED: "green",
    State.CONFLICT: "red",
    State.REJECTED: "red",
    State.FAILED: "red",
}
_RIGHT_ALIGNED = ("TIME", "CPU", "MEMORY", "TASKS", "COST")
_HIDDEN_IF_EMPTY = ("COST", "NODE")
_GAP = "  "
_MIN_LAST_WIDTH = 10


def console(*, stderr: bool = False) -> Console:
    """Return a console that prints text as it is, and is wide enough for whole lines in a pipe or a file."""
    result = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not result.is_terminal:
        result.width = 1000
    return result


class Table:
    """A table with one line for each row, on which the last column takes the room that is left.

    Rich's own table is slow with hundreds of rows.
    """

    def __init__(self, *columns: str) -> None:
        self._columns = list(columns)
        self._rows: list[Sequence[str | Text]] = []

    def add_row(self, *cells: str | Text) -> None:
        self._rows.append(cells)

    def text(self, width: int, *, styled: bool = True) -> Text:
        """Lay the table out for a screen of this width."""
        for column in _HIDDEN_IF_EMPTY:
            self._drop_if_empty(column)
        rows = [[Text(column, "bold") for column in self._columns], *self._rows]
        widths = [max(cell_len(str(row[index])) for row in rows) for index in range(len(self._columns) - 1)]
        last_width = max(width - sum(widths) - len(_GAP) * len(widths), _MIN_LAST_WIDTH)

        pieces: list[tuple[str, StyleType]] = []
        for row in rows:
            # Empty cells at the end of the row give no piece.
            for piece, cell in zip(self._lay_out_row(row, widths, last_width), row, strict=False):
                pieces.append((piece, cell.style if isinstance(cell, Text) else ""))
        whole = Text.assemble(*pieces) if styled else Text("".join(piece for piece, _ in pieces))
        whole.no_wrap = True
        whole.right_crop()  # This removes the last newline.
        return whole

    def _drop_if_empty(self, column: str) -> None:
        if column not in self._columns:
            return
        index = self._columns.index(column)
        if not any(row[index] for row in self._rows):
            del self._columns[index]
            self._rows = [[*row[:index], *row[index + 1 :]] for row in self._rows]

    def _lay_out_row(self, row: Sequence[str | Text], widths: list[int], last_width: int) -> list[str]:
        """Return the row's cells, padded or cut to their widths. The last has no trailing space and ends the line."""
        *cells, last = map(str, row)
        pieces = []
        for cell, width, column in zip(cells, widths, self._columns[:-1], strict=True):
            padding = " " * (width - cell_len(cell))
            aligned = padding + cell if column in _RIGHT_ALIGNED else cell + padding
            pieces.append(aligned + _GAP)
        if cell_len(last) > last_width:
            last = set_cell_size(last, last_width - 1) + "\u2026"
        pieces.append(last)
        while len(pieces) > 1 and not pieces[-1].strip():
            pieces.pop()
        pieces[-1] = pieces[-1].rstrip() + "\n"
        return pieces


def show(target: Console, table: Table) -> None:
    """Print a table on a console."""
    target.print(table.text(target.width, styled=target.is_terminal), soft_wrap=True)


def state_cell(state: State) -> Text:
    return Text(state.value, _COLOURS.get(state, "dim"))


def name_cell(task: Task) -> Text:
    return Text("  " * task.depth + one_line(task.id, 60))


def in_tree_order(session: Session) -> Iterator[Task]:
    """Yield each top-level task, followed by its descendants."""
    for task in session.tasks.values():
        # A child that was reopened onto the root line outlasts a parent that has been started afresh.
        if task.parent is None or session.tasks.get(task.parent.id) is not task.parent:
            yield from task.family()


def tally(states: Iterable[State]) -> str:
    """Count the tasks in each state, as in "2 running, 1 merged"."""
    counts = Counter(states)
    return ", ".join(f"{counts[state]} {state}" for state in State if counts[state]) or "no tasks"
