"""The table of slash commands. A key on the fleet or the git panel is one of these too."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.invoking import INVOCATION
from ramet.supervisor.extensions.skills.library import discover
from ramet.supervisor.text import did_you_mean
from ramet.supervisor.ui import pages
from ramet.supervisor.ui.commands import delivery, session, tasks
from ramet.supervisor.ui.commands.arguments import Missing, session_of
from ramet.supervisor.ui.dialogs import Page
from ramet.supervisor.ui.prompt import paths

if TYPE_CHECKING:
    from ramet.supervisor.ui.app import Ramet

_NEED_GIT = ("diff", "git", "apply", "commit", "sync", "push", "pr", "race", "goal")


@dataclass(frozen=True)
class Command:
    usage: str
    meaning: str
    run: Callable[["Ramet", str], None]


def carry_out(app: "Ramet", text: str) -> None:
    """Anything that is no command goes to the lead, which is also where a skill is invoked."""
    found = re.fullmatch(rf"(?s){INVOCATION}(?:\s+(.*))?", text)
    if found and found[1] in _NEED_GIT and app.link.repo.in_place:
        raise BadInput(f"/{found[1]} needs a git repository. Here, all work is done in the folder itself.")
    if found and found[1] in COMMANDS:
        try:
            COMMANDS[found[1]].run(app, found[2] or "")
        except Missing:
            raise BadInput(f"Something is missing: /{found[1]} {COMMANDS[found[1]].usage}") from None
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


def _help(app: "Ramet", _: str) -> None:
    listed = [(f"/{name} {command.usage}", command.meaning) for name, command in COMMANDS.items()]
    app.push_screen(Page("Help", pages.help_page([*listed, ("/SKILL TEXT", "Invoke a skill, such as /plan")])))


COMMANDS = {
    "help": Command("", "Keys and commands", _help),
    "spawn": Command("TEXT", "Start a task. With ! first, a shell command", tasks.spawn),
    "race": Command("[N|A,B] TEXT", "Race attempts, agents or models; alone, compare them", tasks.race),
    "subagents": Command("[WORDS]", "Go to the fleet, and filter it", tasks.subagents),
    "send": Command("ID TEXT", "Message a task. One that is held or has ended goes back to work", tasks.send),
    "interrupt": Command("[ID]", "Halt an agent until your next message", tasks.interrupt),
    "cancel": Command("[ID|--all]", "Kill a task. Its work is saved", tasks.cancel),
    "diff": Command("[ID]", "A task's changes, or the whole result", tasks.diff),
    "merge": Command("[ID|--all]", "Land held work", tasks.merge),
    "discard": Command("[ID]", "Drop held or failed work", tasks.discard),
    "git": Command("", "The merge queue, the check and the result", lambda app, _: app.action_git()),
    "apply": Command("", "Bring the result into your branch", delivery.apply),
    "commit": Command("[TEXT]", "Commit the changes in your checkout", delivery.commit),
    "sync": Command("", "Bring your new commits into the result", delivery.sync),
    "push": Command("", "Push the result branch", delivery.push),
    "pr": Command("[OPTIONS]", "Push it, and open a pull request", delivery.pull_request),
    "goal": Command("TEXT --check CMD", "Pin a goal on the lead; alone, show it", session.goal),
    "skills": Command(
        "", "List the skills", lambda app, _: app.open(Page("Skills", pages.skills_page(discover(app.link.repo.root))))
    ),
    "model": Command("[NAME]", "Show or change the model", session.model),
    "cost": Command(
        "", "Spending and budgets", lambda app, _: app.open(Page("Cost", pages.cost_page(session_of(app))))
    ),
    "compact": Command("[ID]", "Shorten an agent's conversation", tasks.compact),
    "export": Command("[FILE] [--redacted]", "Write the session as JSON", delivery.export),
    "resume": Command("[SESSION|OPTIONS]", "Open another session, or continue this one", session.resume),
    "detach": Command("", "Leave the session running", lambda app, _: app.exit("detach")),
    "quit": Command("", "End the session. It asks if work is under way", session.quit_),
}
