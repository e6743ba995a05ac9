"""The lines around the main screen: its heading, the selected task's title, and the keys."""

from rich.text import Text

from ramet.supervisor.log.states import FINAL, LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import one_line
from ramet.supervisor.ui import fleet_order
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views import status, tables

_IN_COPIES = (
    "A lead agent splits the job, and each child works in a sandboxed copy.\nYour own files change only when "
    "you /apply.\n\n"
)
_IN_PLACE = "This folder is not in a git repository, so agents change your own files,\nand nothing can be undone.\n\n"


def heading(link: Link, worker: str) -> str:
    session, place = link.state, one_line(link.repo.root.name, 24)
    if session is None:
        return f"Ramet  {place}  {worker}"
    tally = tables.tally(status.shown_state(task, link.live) for task in session.tasks.values() if not task.interactive)
    ending = "" if link.live else status.status(session, False)
    goal = session.goal and f"goal {'open' if session.goal_open else 'met'}"
    parts = (
        "Ramet",
        place,
        session.id,
        ending,
        status.spent(session.usage),
        goal,
        tally != "no tasks" and tally,
        worker,
    )
    return "  ".join(part for part in parts if part)


def greeting(link: Link) -> Text:
    if link.state and (link.state.lead or not link.state.interactive):
        return Text()
    return Text.assemble(
        ("Say what you want done.\n", "bold"),
        (_IN_PLACE, "magenta") if link.repo.in_place else _IN_COPIES,
        ("/plan TEXT    ", "cyan"),
        ("approve a plan before anything starts\n", "dim"),
        ("/spawn TEXT   ", "cyan"),
        ("start a task of your own\n", "dim"),
        ("/resume       ", "cyan"),
        ("return to an earlier session", "dim"),
    )


def title(task: Task | None, *, diff: bool) -> Text:
    tabs = [(f" {name} ", "bold" if diff == (name == "diff") else "dim") for name in ("chat", "diff")]
    tabs = [(f"[{name.strip()}]" if style == "bold" else name, style) for name, style in tabs]
    return Text.assemble((f" {one_line(task.id, 50) if task else 'lead'} ", "bold"), *tabs, " ")


def input_keys(link: Link, *, has_fleet: bool) -> list[tuple[str, str]]:
    lead = link.state and link.state.lead
    works = link.live and lead and lead.state in (State.RUNNING, State.WAITING)
    keys = [("Enter", "send"), *[("Esc", "interrupt")] * bool(works), *[("Tab", "fleet")] * has_fleet]
    return [*keys, ("^G", "git"), ("^Q", "detach"), ("^J", "new line"), ("/", "commands")]


def task_keys(task: Task | None, live: bool) -> dict[str, str]:
    """Those that can do something for it now."""
    keys: dict[str, str] = {}
    if task and not task.observer:
        state, agent = task.state, bool(task.spec.prompt)
        held = state is State.REVIEW and not task.planning
        keys |= {"r": "compare"} if len(task.lanes) > 1 else {}
        keys |= {"g": "merge"} if held else {}
        keys |= {"x": "discard"} if state is State.REVIEW or (state in FINAL - LANDED and not task.unwanted) else {}
        keys |= {"b": "send back"} if agent and state in (State.REVIEW, *FINAL) and not task.interactive else {}
        keys |= {"m": "message"} if agent and "b" not in keys else {}
        keys |= (
            {"i": "interrupt"} if agent and fleet_order.state_of(task, live) in (State.RUNNING, State.WAITING) else {}
        )
        keys |= {"c": "cancel"} if state not in FINAL and not held else {}
    return keys | {"d": "diff", "o": "unfold", "/": "filter", "Esc": "input"}
