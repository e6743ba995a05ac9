"""Pieces that several views share. Text from tasks is always wrapped in `Text`, so it is never read as markup."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.table import Table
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


def table(*columns: str) -> Table:
    """The last column takes the room that is left, and is cut to one line."""
    made = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for column in columns[:-1]:
        made.add_column(
            column, no_wrap=True, justify="right" if column in ("TIME", "CPU", "MEMORY", "TASKS") else "left"
        )
    made.add_column(columns[-1], no_wrap=True, overflow="ellipsis", ratio=1)
    return made


def show(target: Console, shown: Table) -> None:
    """Without the spaces that pad each row to the full width."""
    for segments in target.render_lines(shown, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        target.print(line, soft_wrap=True)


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
