"""Commands that start a session."""

import sys
from pathlib import Path

import click

from ramet.supervisor.cli.options import current_repository, json_option, print_json, setting_options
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

    repo = current_repository()
    settings = load_settings(repo.root, flags)
    if objective == "-":
        objective = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if not objective.strip():
        raise BadInput('The objective is empty. Say what to do: ramet run "Add type hints to every module"')
    lead = TaskAdded(TaskSpec(id="lead", prompt=objective), lead=True)
    return supervisor.start(repo, prepare.plan(repo, settings, one_line(objective), [lead]), as_json).exit


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Print the plan, and start nothing.")
@setting_options
@json_option
def batch(file: Path, dry_run: bool, as_json: bool, **flags: object) -> int:
    """Run the tasks in a TOML file."""
    from ramet.supervisor.log.events import TaskAdded
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.settings.taskfile import read_task_file
    from ramet.supervisor.ui import plan

    repo = current_repository()
    contents = read_task_file(file)
    settings = load_settings(repo.root, flags, contents.settings)
    if dry_run:
        described = plan.describe(prepare.base_commit(repo, settings), settings, contents.tasks)
        print_json(described) if as_json else plan.print_plan(described)
        return 0
    tasks = [TaskAdded(spec) for spec in contents.tasks]
    return supervisor.start(repo, prepare.plan(repo, settings, file.name, tasks), as_json).exit
