"""The slash commands. A key on the fleet or the git panel is one of these too."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ramet.supervisor.cli.goals import make_goal
from ramet.supervisor.control import protocol as p
from ramet.supervisor.errors import BadInput
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.log.store import find_session, list_sessions
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.skills.library import discover
from ramet.supervisor.terminal import pages, shipping
from ramet.supervisor.terminal.dialogs import Choose, Page
from ramet.supervisor.terminal.prompt import paths
from ramet.supervisor.terminal.shipping import words_of
from ramet.supervisor.text import count, did_you_mean, one_line
from ramet.supervisor.ui import rows
from ramet.supervisor.ui.closing import describe_goal

if TYPE_CHECKING:
    from ramet.supervisor.terminal.app import Ramet

T = TypeVar("T")
_NEED_GIT = ("diff", "git", "apply", "commit", "sync", "push", "pr", "race", "goal")


@dataclass(frozen=True)
class Command:
    usage: str
    meaning: str
    run: Callable[["Ramet", str], None]


def carry_out(app: "Ramet", text: str) -> None:
    """Anything that is no command goes to the lead, which is also where a skill is invoked."""
    found = re.fullmatch(r"(?s)/([\w-]+(?:\.[\w-]+)*)[:,.;]?(?:\s+(.*))?", text)
    if found and found[1] in _NEED_GIT and app.link.repo.in_place:
        raise BadInput(f"/{found[1]} needs a git repository. Here, all work is done in the folder itself.")
    if found and found[1] in COMMANDS:
        COMMANDS[found[1]].run(app, found[2] or "")
    elif found and found[1] not in (skills := discover(app.link.repo.root).skills):
        hint = did_you_mean(found[1], [*COMMANDS, *skills]) or " /help lists them."
        raise BadInput(f"There is no command /{found[1]}.{hint}")
    else:
        app.show_lead()
        app.do(lambda: app.link.say(text), restoring=text)


def candidates(app: "Ramet", before: str) -> list[str]:
    """For the last word of what is typed so far."""
    *earlier, word = re.split(r"\s+", before)
    if not earlier and word.startswith("/") and word.count("/") == 1:
        words = [f"/{name}" for name in (*COMMANDS, *discover(app.link.repo.root).skills)]
    elif len(earlier) == 1 and (command := COMMANDS.get(earlier[0].removeprefix("/"))) and "ID" in command.usage:
        words = list(app.link.state.tasks) if app.link.state else []
    else:
        words = paths(app.link.repo.root, word) if word else []
    return sorted({one for one in words if one.startswith(word) and one.isprintable()})


def _session(app: "Ramet") -> Session:
    app.link.require_folder()
    app.link.refresh()
    assert app.link.state
    return app.link.state


def _task(app: "Ramet", rest: str) -> tuple[Task, str]:
    """The task whose id the text starts with, and what follows. With no text, the one that is selected."""
    session = _session(app)
    if not rest and app.fleet.selected and not app.fleet.selected.observer:
        return app.fleet.selected, ""
    if not rest:
        raise BadInput("Name a task. Tab completes its id.")
    name = max(
        (name for name in session.tasks if re.match(r"\s|$", rest[len(name) :]) and rest.startswith(name)),
        key=len,
        default=rest.split()[0],
    )
    return session.task(name), rest[len(name) :].strip()


def _need(given: T, name: str) -> T:
    if not given:
        raise BadInput(f"Something is missing: /{name} {COMMANDS[name].usage}")
    return given


def _add(app: "Ramet", typed: str, objective: str, **more: object) -> None:
    table = {"command": objective[1:].strip()} if objective.startswith("!") else {"prompt": objective}

    def work() -> str:
        app.link.begin(objective)
        return f"Started {app.link.call(p.Spawn({**table, **more}, on_tip=True))}."

    app.do(work, restoring=typed)


def _race(app: "Ramet", rest: str) -> None:
    if not rest:
        races = [task for task in (app.fleet.selected, *_session(app).tasks.values()) if task and len(task.lanes) > 1]
        app.compare(_need(races, "race")[0])
    elif found := re.fullmatch(r"(?s)(\d{1,3}|[^\s,]+(?:,[^\s,]+)+)\s+(.+)", rest):
        _add(
            app,
            f"/race {rest}",
            found[2],
            race=int(found[1]) if found[1].isdigit() else found[1].split(","),
            review=True,
        )
    else:
        _add(app, f"/race {rest}", _need("" if rest.isdigit() else rest, "race"), race=3, review=True)


def _send(app: "Ramet", rest: str) -> None:
    """One that has ended, or is held, goes back to work."""
    task, text = _task(app, rest)
    _need(text, "send")

    def work() -> str:
        app.link.begin(text)
        app.link.call(
            p.Reopen(task.id, text) if task.ending or task.state is State.REVIEW else p.Send(task.id, text, False)
        )
        return f"Sent to {task.id}."

    app.do(work, restoring=f"/send {task.id} {text}")


def _interrupt(app: "Ramet", rest: str) -> None:
    task, _ = _task(app, rest)
    app.do(lambda: app.link.call(p.Halt(task.id)), f"Interrupted {task.id}. It waits for your next message.")


def _cancel(app: "Ramet", rest: str) -> None:
    tasks, everything = list[Task](), rest == "--all"
    while not everything and (rest or not tasks):
        task, rest = _task(app, rest)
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


def _merge(app: "Ramet", rest: str) -> None:
    if rest == "--all":
        app.decide(p.Merge(None, None), "merge", "--all")
    elif len((task := _task(app, rest)[0]).lanes) > 1 and task.state not in FINAL:
        app.compare(task)
    else:
        app.decide(p.Merge((task.id,), None), "merge", "--", task.id)


def _discard(app: "Ramet", rest: str) -> None:
    task, _ = _task(app, rest)
    app.decide(p.Discard((task.id,)), "discard", "--", task.id)


def _diff(app: "Ramet", rest: str) -> None:
    app.show_diff(_task(app, rest)[0]) if rest else shipping.show_result(app)


def _subagents(app: "Ramet", rest: str) -> None:
    if not _session(app).tasks:
        raise BadInput("There are no tasks yet.")
    app.filter_fleet(rest)


def _goal(app: "Ramet", rest: str) -> None:
    session = app.link.state
    if not rest:
        _need(session and session.goal, "goal")
        app.tell(describe_goal(_session(app)))
        return
    objective, _, check = (_unquoted(part) for part in rest.partition("--check"))
    settings = session.settings if session else load_settings(app.link.repo.root, app.link.flags)
    goal = make_goal(_need(objective, "goal"), _unquoted(check.removeprefix("=")) or settings.check)
    app.show_lead()
    app.do(lambda: app.link.say(objective, goal), restoring=f"/goal {rest}")


def _unquoted(text: str) -> str:
    quoted = re.fullmatch(r"""(?s)"([^"]*)"|'([^']*)'""", text.strip())
    return quoted[1] or quoted[2] or "" if quoted else text.strip()


def _model(app: "Ramet", rest: str) -> None:
    link = app.link
    if not rest:
        app.tell(f"This session uses {app.worker_name()}. /model NAME changes the model.")
    elif link.folder is None:
        app.use({"model": rest})
    else:
        app.do(lambda: link.call(p.Change({"model": rest})), f"New turns and tasks use {rest}.")


def _compact(app: "Ramet", rest: str) -> None:
    task, _ = _task(app, rest)
    app.do(
        lambda: app.link.call(p.Compact(task.id)), f"The conversation of {task.id} is compacted before its next step."
    )


def _resume(app: "Ramet", rest: str) -> None:
    link = app.link
    if rest and not rest.startswith("-"):
        left, link.folder = link.folder if link.live else None, find_session(link.repo.common, rest)
        app.tell(f"Session {left.id} goes on. /resume {left.id} returns to it." if left and left != link.folder else "")
    elif link.folder is None:
        folders = list_sessions(link.repo.common)[::-1][:15] or [find_session(link.repo.common, None)]
        states = [(folder.read(), folder.is_live()) for folder in folders]
        lines = [
            f"{state.id}  {rows.status(state, live):<11}  {one_line(state.start.title, 50)}" for state, live in states
        ]
        app.push_screen(
            Choose("Sessions", "Newest first.", lines), lambda at: None if at is None else _resume(app, folders[at].id)
        )
    else:
        words = words_of(rest.replace("=", " ", 1) if re.match(r"--[\w-]+=", rest) else rest)
        if len(words) % 2:
            raise BadInput("Give each option a value, as in /resume --max-cost 200")
        flags = {
            name.removeprefix("--").replace("-", "_"): value
            for name, value in zip(words[::2], words[1::2], strict=True)
        }
        app.do(lambda: link.resume(flags), "Resumed.")


def _quit(app: "Ramet", _: str) -> None:
    def leave(choice: int | None) -> None:
        if choice is not None:
            app.exit("close" if choice else "detach")

    link = app.link
    link.refresh()
    if not link.live or not link.state:
        app.exit("detach")
    elif busy := [task for task in link.state.unfinished if not task.halted]:
        choices = [
            "Leave it running. `ramet attach` returns to it",
            "Stop it. All work is saved, and it can be resumed",
        ]
        app.push_screen(Choose("Quit", f"The session has {count(len(busy), 'unfinished task')}.", choices), leave)
    else:
        app.exit("close")


def _help(app: "Ramet", _: str) -> None:
    listed = [(f"/{name} {command.usage}", command.meaning) for name, command in COMMANDS.items()]
    app.push_screen(Page("Help", pages.help_page([*listed, ("/SKILL TEXT", "Invoke a skill, such as /plan")])))


COMMANDS = {
    "help": Command("", "Keys and commands", _help),
    "spawn": Command(
        "TEXT",
        "Start a task. With ! first, a shell command",
        lambda app, rest: _add(app, f"/spawn {rest}", _need(rest, "spawn")),
    ),
    "race": Command("[N|A,B] TEXT", "Race attempts, agents or models; alone, compare them", _race),
    "subagents": Command("[WORDS]", "Go to the fleet, and filter it", _subagents),
    "send": Command("ID TEXT", "Message a task. One that is held or has ended goes back to work", _send),
    "interrupt": Command("[ID]", "Halt an agent until your next message", _interrupt),
    "cancel": Command("[ID|--all]", "Kill a task. Its work is saved", _cancel),
    "diff": Command("[ID]", "A task's changes, or the whole result", _diff),
    "merge": Command("[ID|--all]", "Land held work", _merge),
    "discard": Command("[ID]", "Drop held or failed work", _discard),
    "git": Command("", "The merge queue, the check and the result", lambda app, _: app.action_git()),
    "apply": Command("", "Bring the result into your branch", shipping.apply),
    "commit": Command("[TEXT]", "Commit the changes in your checkout", shipping.commit),
    "sync": Command("", "Bring your new commits into the result", shipping.sync),
    "push": Command("", "Push the result branch", shipping.push),
    "pr": Command("[OPTIONS]", "Push it, and open a pull request", shipping.pull_request),
    "goal": Command("TEXT --check CMD", "Pin a goal on the lead; alone, show it", _goal),
    "skills": Command(
        "", "List the skills", lambda app, _: app.open(Page("Skills", pages.skills_page(discover(app.link.repo.root))))
    ),
    "model": Command("[NAME]", "Show or change the model", _model),
    "cost": Command("", "Spending and budgets", lambda app, _: app.open(Page("Cost", pages.cost_page(_session(app))))),
    "compact": Command("[ID]", "Shorten an agent's conversation", _compact),
    "export": Command("[FILE] [--redacted]", "Write the session as JSON", shipping.export),
    "resume": Command("[SESSION|OPTIONS]", "Open another session, or continue this one", _resume),
    "detach": Command("", "Leave the session running", lambda app, _: app.exit("detach")),
    "quit": Command("", "End the session. It asks if work is under way", _quit),
}
