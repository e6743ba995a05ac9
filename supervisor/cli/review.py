"""Commands that decide what goes into the result, in a running session or a stopped one."""

from typing import TYPE_CHECKING

import click

from ramet.supervisor.cli.lookups import chosen_session, current_repository, repository_of
from ramet.supervisor.cli.options import attempt_option, json_option, session_option
from ramet.supervisor.cli.printing import print_aside, report_tasks
from ramet.supervisor.errors import Exit

if TYPE_CHECKING:
    from ramet.supervisor.control.protocol import Decision
    from ramet.supervisor.log.model import Session
    from ramet.supervisor.log.store import SessionFolder
    from ramet.supervisor.log.task import Task


def run_decision(folder: "SessionFolder", request: "Decision", as_json: bool) -> int:
    """Carry out a decision, print how its tasks then stand, and return the exit code that they deserve."""
    from ramet.supervisor.client.decisions import carry_out

    state, tasks = carry_out(repository_of(folder), folder, request)
    return _report(state, tasks, as_json)


def _report(session: "Session", tasks: list["Task"], as_json: bool, problem: str | None = None) -> int:
    """Print how the tasks stand, and return the exit code. A `problem` is a failure even if they have all landed."""
    from ramet.supervisor.client.outcomes import exit_code
    from ramet.supervisor.views.summary import next_command

    code = exit_code(session, tasks)
    if problem and code == Exit.OK:
        code = Exit.INCOMPLETE
    report_tasks(session, tasks, as_json, code)
    if problem:
        print_aside(problem)
    if not as_json and session.stop:
        click.echo(f"Next: {next_command(session, None)}", err=True)
    return code


@click.command()
@click.argument("tasks", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All held work, apart from races.")
@attempt_option
@session_option
@json_option
def merge(tasks: tuple[str, ...], everything: bool, attempt: int | None, session: str | None, as_json: bool) -> int:
    """Send work that is held for review through the merge queue."""
    from ramet.supervisor.control.protocol import Merge

    if bool(tasks) == everything:
        raise click.UsageError("Name the tasks to merge, or pass --all.")
    if attempt and len(tasks) != 1:
        raise click.UsageError("--attempt goes with one task.")
    return run_decision(chosen_session(session), Merge(tasks or None, attempt), as_json)


@click.command()
@click.argument("tasks", metavar="ID...", nargs=-1, required=True)
@session_option
@json_option
def discard(tasks: tuple[str, ...], session: str | None, as_json: bool) -> int:
    """Give up work that is held or did not land. It stays under its ref."""
    from ramet.supervisor.control.protocol import Discard

    return run_decision(chosen_session(session), Discard(tasks), as_json)


@click.command()
@click.argument("tasks", metavar="ID...", nargs=-1, required=True)
@session_option
@json_option
def drop(tasks: tuple[str, ...], session: str | None, as_json: bool) -> int:
    """Take landed work out of the result, through the check."""
    from ramet.supervisor.client import dropping
    from ramet.supervisor.client.outcomes import still_red

    state, dropped = dropping.drop(chosen_session(session), tasks, print_aside)
    return _report(state, dropped, as_json, still_red(state))


@click.command()
@click.argument("revision", metavar="[REV]", default="HEAD")
@session_option
@json_option
def sync(revision: str, session: str | None, as_json: bool) -> int:
    """Bring your new commits into the result, through the check."""
    from ramet.supervisor.client.delivery import sync_revision
    from ramet.supervisor.client.outcomes import still_red

    folder = chosen_session(session)
    state, tasks = sync_revision(current_repository(), folder, revision)
    return _report(state, tasks, as_json, still_red(state))
