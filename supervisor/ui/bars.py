"""The lines around the main screen: its heading, the selected task's title, and the keys."""

from rich.text import Text

from ramet.supervisor.log.states import FINAL, LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import one_line
from ramet.supervisor.ui.fleet_order import shown_state
from ramet.supervisor.ui.link import Link
from ramet.supervisor.views import queue, status, tables

_IN_COPIES = (
    "A lead agent splits the job, and each child works in a sandboxed copy.\nYour own files change only when "
    "you /apply.\n\n"
)
_IN_PLACE = "This folder is not in a git repository, so agents change your own files,\nand nothing can be undone.\n\n"


def heading(link: Link) -> str:
    """Return the top line: the repository, and how the session stands."""
    session = link.state
    parts = ["Ramet", one_line(link.repo.root.name, 24)]
    if session:
        parts.append(session.id)
        if not link.live:
            parts.append(status.status(session, False))
        parts.append(status.spent(session.usage))
        if session.goal:
            parts.append("goal open" if session.goal_open else "goal met")
        if states := [status.shown_state(task, link.live) for task in session.tasks.values() if not task.interactive]:
            parts.append(tables.tally(states))
    parts.append(link.worker_name)
    return "  ".join(part for part in parts if part)


def queue_line(link: Link) -> Text | None:
    """Return the line on the merge queue, which is shown while a check keeps work waiting."""
    row = link.queue
    if row is None or not link.settings.check:
        return None
    brief = queue.in_brief(row)
    return Text(brief, "dim") if brief else None


def greeting(link: Link) -> Text:
    """Return what the chat shows until the user has spoken to the lead."""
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
    """Return the selected task's name and its two tabs, of which the one that is shown is in brackets."""
    name = one_line(task.id, 50) if task else "lead"
    return Text.assemble((f" {name} ", "bold"), _tab("chat", shown=not diff), _tab("diff", shown=diff), " ")


def _tab(name: str, *, shown: bool) -> tuple[str, str]:
    return (f"[{name}]", "bold") if shown else (f" {name} ", "dim")


def input_keys(link: Link, *, has_fleet: bool) -> list[tuple[str, str]]:
    """Return the keys of the input line, each with its meaning."""
    keys = [("Enter", "send")]
    if link.lead and can_interrupt(link.lead, link.live):
        keys.append(("Esc", "interrupt"))
    if has_fleet:
        keys.append(("Tab", "fleet"))
    return [*keys, ("^G", "git"), ("^Q", "detach"), ("^J", "new line"), ("/", "commands")]


def task_keys(task: Task | None, live: bool) -> dict[str, str]:
    """Return the keys that can do something while `task` is selected, each with its meaning."""
    keys = _steering_keys(task, live) if task and not task.observer else {}
    return keys | {"d": "diff", "o": "unfold", "/": "filter", "Esc": "input"}


def can_interrupt(task: Task, live: bool) -> bool:
    """Return whether the task is an agent that is at work."""
    return bool(task.spec.prompt) and shown_state(task, live) in (State.RUNNING, State.WAITING)


def _steering_keys(task: Task, live: bool) -> dict[str, str]:
    state = task.state
    has_held_work = state is State.REVIEW and not task.planning
    keys = {}
    if len(task.lanes) > 1:
        keys["r"] = "compare"
    if has_held_work:
        keys["g"] = "merge"
    if state is State.REVIEW or (state in FINAL - LANDED and not task.unwanted):
        keys["x"] = "discard"
    if task.spec.prompt:
        if state in (State.REVIEW, *FINAL) and not task.interactive:
            keys["b"] = "send back"
        else:
            keys["m"] = "message"
    if can_interrupt(task, live):
        keys["i"] = "interrupt"
    if state not in FINAL and not has_held_work:
        keys["c"] = "cancel"
    return keys
