"""`ramet batch --dry-run`."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from rich.text import Text

from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.text import count, listing, one_line
from ramet.supervisor.views import tables


def describe(base: str, settings: Settings, tasks: Sequence[TaskSpec]) -> dict[str, Any]:
    return {
        "type": "plan",
        "base": base,
        "settings": msgspec.to_builtins(settings),
        "tasks": msgspec.to_builtins([replace(task, item=None) for task in tasks]),
    }


def print_plan(plan: dict[str, Any]) -> None:
    console, settings = tables.console(), plan["settings"]
    table = tables.Table("TASK", "KIND", "NEEDS", "WHAT")
    for task in plan["tasks"]:
        kind = "command" if "command" in task else "prompt"
        who = " ".join(task[key] for key in ("agent", "model") if key in task)
        race = task.get("race", 1)
        attempts = len(race) if isinstance(race, list | tuple) else race
        table.add_row(
            Text(one_line(task["id"])),
            Text(one_line(kind + f" x{attempts}" * (attempts > 1) + f" ({who})" * bool(who))),
            Text(one_line(listing(task.get("needs", ()), 3), 40)),
            Text(one_line(task[kind], 500)),
        )
    tables.show(console, table)
    check = f"checked by: {one_line(settings['check'])}" if settings["check"] else "with no check"
    if not settings["check"] and any("check" in task for task in plan["tasks"]):
        check += " on the merged result"
    tasks = count(len(plan["tasks"]), "task")
    console.print(f"\n{tasks} from {plan['base'][:12]}, up to {settings['jobs']} at once, {check}", soft_wrap=True)
