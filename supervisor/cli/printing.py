"""What commands print: JSON for scripts, or text for people."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.supervisor.errors import Exit
from ramet.supervisor.text import json_text, plain

if TYPE_CHECKING:
    from ramet.supervisor.log.model import Session
    from ramet.supervisor.log.task import Task


def print_json(value: object) -> None:
    """Print a value as one line of JSON."""
    print(json_text(value), flush=True)


def print_aside(text: str) -> None:
    """Print text that is for a person and is no part of the command's data. It goes to standard error."""
    print(plain(text), file=sys.stderr)


def answer(as_json: bool, data: object, text: str, *, aside: bool = False) -> None:
    """Print a command's answer, as `data` for a script or as `text` for a person."""
    if as_json:
        print_json(data)
    elif aside:
        print_aside(text)
    else:
        print(plain(text))


def report_tasks(session: "Session", tasks: Sequence["Task"], as_json: bool, code: int | None = None) -> int:
    """Print how `tasks` stand, and return the exit code. By default that is the one that they alone deserve."""
    from ramet.supervisor.client import outcomes
    from ramet.supervisor.views import rows

    if code is None:
        code = outcomes.exit_code(session, tasks)
    if as_json:
        task_rows = [rows.task_row(session, task, live=False) for task in tasks]
        commit = rows.result(session)["commit"]
        print_json({"session": session.id, "ok": code == Exit.OK, "commit": commit, "tasks": task_rows})
    else:
        print("\n".join(outcomes.describe_tasks(session, tasks)))
    return code
