"""The pages of `/help`, `/cost` and `/skills`."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ramet.supervisor.extensions.skills.library import Library
from ramet.supervisor.log.model import Session
from ramet.supervisor.models.budget import gauges
from ramet.supervisor.text import one_line, plain
from ramet.supervisor.views import status

_KEYS = {
    "Anywhere": {
        "Tab, Shift-Tab": "Move between the input line, the fleet and the chat",
        "Ctrl-O": "Answer a waiting approval",
        "Ctrl-G": "The git panel",
        "PgUp, PgDn": "Scroll the chat from the input line",
        "Ctrl-Q": "Detach. The session goes on, and `ramet attach` returns to it",
        "Ctrl-C": "Clear the input line, or else /quit",
    },
    "On the input line": {
        "Enter": "Send to the lead",
        "Ctrl-J": "A new line. So does Shift-Enter, or Enter after a backslash",
        "Up, Down": "Earlier messages",
        "Tab": "Complete a command, a task or a path",
        "Esc": "Interrupt the lead",
    },
    "On the selected task": {
        "m, i, c": "Message, interrupt, cancel",
        "g, x, b": "Merge, discard, send back with a comment",
        "d, o": "Switch between chat and diff; unfold or fold tool calls",
        "r": "Compare the attempts of a race",
        "/, Esc": "Filter the fleet by id or state; back to the input line",
    },
}


def help_page(commands: Iterable[tuple[str, str]]) -> RenderableType:
    return Group(*(_section(heading, keys.items()) for heading, keys in _KEYS.items()), _section("Commands", commands))


def cost_page(session: Session) -> RenderableType:
    budget = [
        (one.setting, f"{one.show(one.used).split()[0]} of {'no limit' if one.most is None else one.show(one.most)}")
        for one in gauges(session)
    ]
    agents = sorted([*session.tasks.values(), *session.observers.values()], key=lambda task: -task.usage.tokens)
    each = [
        (
            one_line(task.id, 30),
            f"{status.spent(used):>8}  {used.input_tokens:,} in ({used.cache_read_tokens:,} cached), "
            f"{used.output_tokens:,} out",
        )
        for task in agents[:200]
        if (used := task.usage).tokens
    ]
    return Group(
        _section("Budgets, which `/resume --max-cost 200` and the like raise", budget), _section("By task", each)
    )


def skills_page(library: Library) -> RenderableType:
    skills = [(f"/{entry.name}", f"{entry.description} ({entry.level})") for entry in library.skills.values()]
    return Group(
        _section("Start a message with one", skills),
        *(Text(plain(fault), "magenta") for fault in library.broken.values()),
    )


def _section(heading: str, pairs: Iterable[tuple[str, str]]) -> RenderableType:
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    table.add_column(min_width=12, no_wrap=True)
    for name, meaning in pairs:
        table.add_row(Text(plain(name), "cyan"), Text(plain(meaning)))
    return Group(Text(heading, "bold"), table, Text())
