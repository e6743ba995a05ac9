"""What commands print: JSON for scripts, or text for people."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.supervisor.errors import Exit
from ramet.supervisor.text import json_text, one_line, plain

if TYPE_CHECKING:
    from ramet.supervisor.log.model import Session
    from ramet.supervisor.log.task import Task


def print_json(value: object) -> None:
    print(json_text(value), flush=True)


def answer(as_json: bool, data: object, text: str, *, aside: bool = False) -> None:
    """Text that is an `aside` is no data, and goes to standard error."""
    if as_json:
        print_json(data)
    else:
        print(plain(text), file=sys.stderr if aside else sys.stdout)


def report_tasks(session: "Session", tasks: Sequence["Task"], as_json: bool, code: int | None = None) -> int:
    """Print how `tasks` stand. Returns the exit code, by default the one that they alone deserve."""
    from ramet.supervisor.views import rows, status

    if code is None:
        landed = all(task.ok and not status.stranded(task) for task in tasks)
        code = Exit.OK if landed else Exit.INCOMPLETE
        if not all(task.ending for task in tasks):
            code = (
                session.exit if session.stop or not any(status.hint(session, task) for task in tasks) else Exit.PAUSED
            )
    found = [rows.task_row(session, task, live=False) for task in tasks]
    if as_json:
        print_json(
            {"session": session.id, "ok": code == Exit.OK, "commit": rows.result(session)["commit"], "tasks": found}
        )
        return code
    for row in found:
        print(one_line(f"{row['id']}: {row['state']}" + (f" ({row['reason']})" if row["reason"] else ""), 400))
        if row["hint"]:
            print(f"  {plain(row['hint'])}")
    if not found:
        print("There was nothing to do.")
    return code
