"""Commands that look at a session, live or ended."""

import gc
import sys
import time
from typing import TYPE_CHECKING, Any

import click

from ramet.supervisor.cli.lookups import chosen_session, current_repository, repository_of
from ramet.supervisor.cli.options import attempt_option, json_option, session_option
from ramet.supervisor.cli.printing import print_aside, print_json
from ramet.supervisor.text import one_line

if TYPE_CHECKING:
    from ramet.supervisor.log.store import SessionFolder


@click.command()
@session_option
@json_option
def ps(session: str | None, as_json: bool) -> None:
    """List a session's tasks and what each is waiting on."""
    gc.disable()  # it keeps all that it reads, and then exits
    from ramet.supervisor.views.ps import Snapshot, print_report, report

    snapshot = Snapshot(chosen_session(session))
    if as_json:
        print_json(report(snapshot))
    else:
        print_report(snapshot)


@click.command()
@click.argument("task", metavar="ID")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the task ends.")
@attempt_option
@session_option
@json_option
def logs(task: str, follow: bool, attempt: int | None, session: str | None, as_json: bool) -> None:
    """Print a task's conversation or output."""
    from ramet.supervisor.views.logs import log_text

    for piece in log_text(chosen_session(session), task, attempt, following=follow, as_json=as_json):
        print(piece, end="", flush=True)


@click.command()
@click.argument("task", metavar="[ID]", required=False)
@click.option("--stat", is_flag=True, help="Only list the changed files.")
@attempt_option
@session_option
@json_option
def diff(task: str | None, stat: bool, attempt: int | None, session: str | None, as_json: bool) -> None:
    """Show a task's edits so far, or all that has been merged."""
    from ramet.supervisor.client.lookup import require_commits, require_stored
    from ramet.supervisor.views import diff as view

    folder = chosen_session(session)
    state = require_commits(folder)
    repo = repository_of(folder)
    old, new = view.commits_to_compare(repo, folder, task, attempt)
    require_stored(repo, state, new)
    if as_json:
        patch = view.patch(repo, old, new, stat=stat).decode(errors="replace")
        print_json(
            {
                "session": folder.id,
                "id": task,
                "base": old,
                "commit": new,
                "files": repo.changed_files(old, new),
                "patch": patch,
            }
        )
    elif sys.stdout.isatty():
        view.print_coloured(view.patch(repo, old, new, stat=stat))
    else:
        view.write_patch(repo, old, new, sys.stdout.buffer, stat=stat)


@click.command()
@json_option
def sessions(as_json: bool) -> None:
    """List this repository's sessions, newest first."""
    from datetime import datetime

    from rich.text import Text

    from ramet.supervisor.log.store import list_sessions
    from ramet.supervisor.views import tables

    folders = list_sessions(current_repository().common)[::-1]
    found = [_session_row(folder) for folder in folders]
    if as_json:
        print_json({"sessions": found})
    elif found:
        table = tables.Table("SESSION", "STARTED", "STATUS", "TASKS", "TITLE")
        for row in found:
            started = datetime.fromisoformat(row["started"]).strftime("%Y-%m-%d %H:%M")
            table.add_row(row["session"], started, row["status"], str(row["tasks"]), Text(one_line(row["title"])))
        tables.show(tables.console(), table)
    else:
        print_aside("This repository has no session yet.")


def _session_row(folder: "SessionFolder") -> dict[str, Any]:
    """Describe a session for the listing. One whose log cannot be read is listed too."""
    from ramet.supervisor.log.records import LogError
    from ramet.supervisor.views import rows, status

    row = {"session": folder.id, "started": time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(folder.started()))}
    try:
        live = folder.is_live()
        state = folder.read()
    except LogError:
        return row | {"status": "unreadable", "tasks": 0, "title": "", "branch": None}
    return row | {
        "status": status.status(state, live),
        "tasks": len(state.tasks),
        "title": state.start.title,
        "branch": rows.result(state)["branch"],
    }
