"""The commands that add tasks and steer them."""

import re
from typing import TYPE_CHECKING

from ramet.supervisor.control import protocol as p
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import count
from ramet.supervisor.ui.commands import delivery
from ramet.supervisor.ui.commands.arguments import named_task, need, session_of
from ramet.supervisor.ui.dialogs import Choose

if TYPE_CHECKING:
    from ramet.supervisor.ui.app import Ramet


def spawn(app: "Ramet", rest: str) -> None:
    _add(app, f"/spawn {rest}", need(rest))


def _add(app: "Ramet", typed: str, objective: str, **more: object) -> None:
    table = {"command": objective[1:].strip()} if objective.startswith("!") else {"prompt": objective}

    def work() -> str:
        app.link.begin(objective)
        return f"Started {app.link.call(p.Spawn({**table, **more}, on_tip=True))}."

    app.do(work, restoring=typed)


def race(app: "Ramet", rest: str) -> None:
    if not rest:
        races = [task for task in (app.fleet.selected, *session_of(app).tasks.values()) if task and len(task.lanes) > 1]
        app.compare(need(races)[0])
    elif found := re.fullmatch(r"(?s)(\d{1,3}|[^\s,]+(?:,[^\s,]+)+)\s+(.+)", rest):
        _add(
            app,
            f"/race {rest}",
            found[2],
            race=int(found[1]) if found[1].isdigit() else found[1].split(","),
            review=True,
        )
    else:
        _add(app, f"/race {rest}", need("" if rest.isdigit() else rest), race=3, review=True)


def send(app: "Ramet", rest: str) -> None:
    """One that has ended, or is held, goes back to work."""
    task, text = named_task(app, rest)
    need(text)

    def work() -> str:
        app.link.begin(text)
        app.link.call(
            p.Reopen(task.id, text) if task.ending or task.state is State.REVIEW else p.Send(task.id, text, False)
        )
        return f"Sent to {task.id}."

    app.do(work, restoring=f"/send {task.id} {text}")


def interrupt(app: "Ramet", rest: str) -> None:
    task, _ = named_task(app, rest)
    app.do(lambda: app.link.call(p.Halt(task.id)), f"Interrupted {task.id}. It waits for your next message.")


def cancel(app: "Ramet", rest: str) -> None:
    tasks, everything = list[Task](), rest == "--all"
    while not everything and (rest or not tasks):
        task, rest = named_task(app, rest)
        tasks.append(task)
    names = None if everything else tuple(task.id for task in tasks)

    def work() -> str:
        if not app.link.live:
            return app.link.run("cancel", *(["--", *names] if names else ["--all"]))
        cancelled = app.link.call(p.Cancel(names))
        return (
            f"Cancelled {count(len(cancelled), 'task')}. The work is saved." if cancelled else "It had already ended."
        )

    if below := sum(not member.settled for task in tasks for member in task.family()[1:]):
        question = f"{count(below, 'task')} beneath it would be cancelled too."
        app.push_screen(
            Choose("Cancel", question, ["Keep them", "Cancel them all"]), lambda yes: app.do(work) if yes else None
        )
    else:
        app.do(work)


def merge(app: "Ramet", rest: str) -> None:
    if rest == "--all":
        app.decide(p.Merge(None, None), "merge", "--all")
    elif len((task := named_task(app, rest)[0]).lanes) > 1 and task.state not in FINAL:
        app.compare(task)
    else:
        app.decide(p.Merge((task.id,), None), "merge", "--", task.id)


def discard(app: "Ramet", rest: str) -> None:
    task, _ = named_task(app, rest)
    app.decide(p.Discard((task.id,)), "discard", "--", task.id)


def diff(app: "Ramet", rest: str) -> None:
    if rest:
        app.show_diff(named_task(app, rest)[0])
    else:
        delivery.show_result(app)


def subagents(app: "Ramet", rest: str) -> None:
    if not session_of(app).tasks:
        raise BadInput("There are no tasks yet.")
    app.filter_fleet(rest)


def compact(app: "Ramet", rest: str) -> None:
    task, _ = named_task(app, rest)
    app.do(
        lambda: app.link.call(p.Compact(task.id)), f"The conversation of {task.id} is compacted before its next step."
    )
