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


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 1000
    return made


class Table:
    """Each row is one line, on which the last column takes the room that is left. Rich's own is slow by the hundred."""

    def __init__(self, *columns: str) -> None:
        self._right = [column in ("TIME", "CPU", "MEMORY", "TASKS", "COST") for column in columns]
        self._rows: list[Sequence[str | Text]] = [[Text(column, "bold") for column in columns]]

    def add_row(self, *cells: str | Text) -> None:
        self._rows.append(cells)

    def _drop_if_empty(self, column: str) -> None:
        heads = [*map(str, self._rows[0])]
        if column in heads and not any(row[heads.index(column)] for row in self._rows[1:]):
            at = heads.index(column)
            self._rows = [[*row[:at], *row[at + 1 :]] for row in self._rows]
            del self._right[at]

    def text(self, width: int, *, styled: bool = True) -> Text:
        self._drop_if_empty("COST")
        self._drop_if_empty("NODE")
        sizes = [[cell_len(str(cell)) for cell in row] for row in self._rows]
        widths = [*map(max, zip(*sizes, strict=True))][:-1]
        room = max(width - sum(widths) - 2 * len(widths), 10)
        pieces: list[tuple[str, StyleType]] = []
        for row, lengths in zip(self._rows, sizes, strict=True):
            *first, last = map(str, row)
            gaps = (" " * (full - length) for full, length in zip(widths, lengths, strict=False))
            cells = [
                f"{gap}{cell}  " if right else f"{cell}{gap}  "
                for cell, gap, right in zip(first, gaps, self._right, strict=False)
            ]
            cells.append(last if lengths[-1] <= room else f"{set_cell_size(last, room - 1)}\u2026")
            while len(cells) > 1 and not cells[-1].strip():
                cells.pop()
            cells[-1] = cells[-1].rstrip() + "\n"
            pieces += [(cell, getattr(given, "style", "")) for cell, given in zip(cells, row, strict=False)]
        whole = Text.assemble(*pieces) if styled else Text("".join(cell for cell, _ in pieces))
        whole.no_wrap = True
        whole.right_crop()
        return whole


def show(target: Console, shown: Table) -> None:
    target.print(shown.text(target.width, styled=target.is_terminal), soft_wrap=True)


def state_cell(state: State) -> Text:
    return Text(state.value, _COLOURS.get(state, "dim"))


def name_cell(task: Task) -> Text:
    return Text("  " * task.depth + one_line(task.id, 60))


def in_tree_order(session: Session) -> Iterator[Task]:
    for task in session.tasks.values():
        if task.parent is None:
            yield from task.family()


def tally(states: Iterable[State]) -> str:
    counts = Counter(states)
    return ", ".join(f"{counts[state]} {state}" for state in State if counts[state]) or "no tasks"
