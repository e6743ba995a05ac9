"""Commands that start a session."""

import sys
from pathlib import Path

import click

from ramet.supervisor.cli.options import (
    chosen_session,
    current_repository,
    json_option,
    limit_options,
    print_json,
    repository_of,
    session_option,
    setting_options,
)
from ramet.supervisor.errors import BadInput


@click.command()
@click.argument("objective")
@setting_options
@json_option
def run(objective: str, as_json: bool, **flags: object) -> int:
    """Have a lead agent split a job and fan it out.

    OBJECTIVE is the job in plain words, or - to read it from standard input.
    """
    from ramet.supervisor.log.events import TaskAdded
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.settings.schema import TaskSpec
    from ramet.supervisor.text import one_line
    from ramet.supervisor.ui.presenter import Presenter

    repo = current_repository()
    settings = load_settings(repo.root, flags)
    if objective == "-":
        objective = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not objective.strip():
        raise BadInput('The objective is empty. Say what to do: ramet run "Add type hints to every module"')
    lead = TaskAdded(TaskSpec(id="lead", prompt=objective), lead=True)
    plan = prepare.plan(repo, settings, prepare.origin(repo, settings), one_line(objective), [lead])
    return supervisor.start(repo, plan, Presenter(as_json)).exit


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Print the plan, and start nothing.")
@setting_options
@json_option
def batch(file: Path, dry_run: bool, as_json: bool, **flags: object) -> int:
    """Run the tasks in a TOML file.

    FILE may also be the name of a workflow in .ramet/workflows.
    """
    from ramet.supervisor.git.checkout import came_with
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.settings.taskfile import locate, read_task_file
    from ramet.supervisor.ui import plan
    from ramet.supervisor.ui.presenter import Presenter

    repo = current_repository()
    contents = read_task_file(locate(file, repo.root))
    checked_in = contents.path.absolute() if came_with(repo, contents.path) else None
    settings = load_settings(repo.root, flags, contents.settings, checked_in, [task.table for task in contents.tasks])
    origin = prepare.origin(repo, settings)
    tasks = prepare.tasks_of(repo, origin, contents)
    if dry_run:
        described = plan.describe(origin.base, settings, [task.spec for task in tasks])
        print_json(described) if as_json else plan.print_plan(described)
        return 0
    return supervisor.start(
        repo, prepare.plan(repo, settings, origin, contents.path.name, tasks), Presenter(as_json)
    ).exit


@click.command()
@click.option("--retry", is_flag=True, help="Also give tasks that did not land another go.")
@click.option("--max-steps", metavar="N", help="Model calls allowed to each attempt.")
@limit_options
@session_option
@json_option
def resume(retry: bool, session: str | None, as_json: bool, **flags: object) -> int:
    """Continue a crashed, interrupted or paused session.

    It keeps its settings, apart from those given here.
    """
    import msgspec

    from ramet.supervisor.agents import hiring
    from ramet.supervisor.log.events import SessionResumed
    from ramet.supervisor.log.model import Session
    from ramet.supervisor.scheduling import decisions
    from ramet.supervisor.session import supervisor
    from ramet.supervisor.settings.load import from_flags
    from ramet.supervisor.ui.presenter import Presenter

    def errand(state: Session) -> supervisor.Errand:
        settings = msgspec.structs.replace(state.settings, **from_flags(flags))
        reopened = decisions.retry(state) if retry else []
        tasks = [*state.unfinished, *(state.tasks[event.task] for event in reopened)]
        hiring.require(settings, [task.spec for task in tasks if task.needs_a_model])
        return supervisor.Errand(reopened, resumed=SessionResumed(settings, retry))

    folder = chosen_session(session)
    return supervisor.reopen(repository_of(folder), folder, errand, Presenter(as_json)).exit
