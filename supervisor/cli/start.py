"""Commands that start a session."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from ramet.supervisor.cli.lookups import chosen_session, current_repository, repository_of
from ramet.supervisor.cli.options import (
    CommandWithSettings,
    json_option,
    session_option,
    setting_flags,
    setting_options,
    skill_option,
)
from ramet.supervisor.cli.printing import print_json
from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import plain


@click.command(cls=CommandWithSettings)
@click.argument("objective", required=False)
@click.option(
    "--goal", metavar="[TEXT]", is_flag=False, flag_value="", help="Pin the objective, or TEXT, as in `ramet goal`."
)
@skill_option
@setting_options
@json_option
def run(objective: str | None, goal: str | None, skills: tuple[str, ...], as_json: bool, **flags: object) -> int:
    """Have a lead agent split a job and fan it out.

    OBJECTIVE is the job in plain words, or - to read it from standard input.
    """
    text = _read_objective(objective or goal or "")
    return _lead(text, None if goal is None else (objective and goal) or text, skills, flags, as_json)


@click.command(cls=CommandWithSettings)
@click.argument("objective", required=False)
@skill_option
@setting_options
@session_option
@json_option
def goal(objective: str | None, skills: tuple[str, ...], session: str | None, as_json: bool, **flags: object) -> int:
    """Run a lead that cannot finish until --check passes and an auditor agrees.

    With --session, this pins the goal on that session's lead. Without OBJECTIVE, it shows a session's goal.
    """
    from ramet.supervisor.cli import goals

    if objective is None:
        return goals.show(chosen_session(session), as_json)
    text = _read_objective(objective)
    if session:
        return goals.pin(chosen_session(session), text, flags | {"skill": skills or None}, as_json)
    return _lead(text, text, skills, flags, as_json)


def _read_objective(given: str) -> str:
    text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if given == "-" else given
    if not text.strip():
        raise BadInput('The objective is empty. Say what to do: ramet run "Add type hints to every module"')
    return text


def _lead(objective: str, goal: str | None, skills: tuple[str, ...], flags: dict[str, object], as_json: bool) -> int:
    from msgspec.structs import replace

    from ramet.supervisor.client.goals import make_goal
    from ramet.supervisor.log.events import TaskAdded
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.session.origin import find_origin
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.settings.schema import TaskSpec
    from ramet.supervisor.text import one_line
    from ramet.supervisor.views.presenter import Presenter

    repo = current_repository()
    # A goal's check comes on top of the one that the settings give, and not in its place.
    settings = load_settings(repo.root, flags | {"check": None} if goal and flags["check"] else flags)
    pinned = make_goal(goal, flags["check"] or settings.check) if goal else None
    settings = replace(settings, check=settings.check or pinned.check) if pinned else settings
    lead = TaskAdded(TaskSpec(id="lead", prompt=objective), lead=True)
    plan = prepare.plan(repo, settings, find_origin(repo, settings), one_line(objective), [lead], skills, pinned)
    return supervisor.start(repo, plan, Presenter(as_json)).exit


@click.command(cls=CommandWithSettings)
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Print the plan, and start nothing.")
@skill_option
@setting_options
@json_option
def batch(file: Path, dry_run: bool, skills: tuple[str, ...], as_json: bool, **flags: object) -> int:
    """Run the tasks in a file: TOML, JSON, JSON Lines, CSV, or a prompt on each line.

    FILE may also be the name of a workflow in .ramet/workflows.
    """
    import msgspec

    from ramet.supervisor.extensions.skills.invoking import Invoker
    from ramet.supervisor.git.checkout import came_with
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.session.origin import find_origin
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.taskfiles.data import unconfirmed_headers
    from ramet.supervisor.taskfiles.taskfile import locate, read_own_task_file
    from ramet.supervisor.views import preview
    from ramet.supervisor.views.presenter import Presenter

    repo = current_repository()
    contents = read_own_task_file(locate(file, repo.root), repo.root)
    checked_in = contents.path.absolute() if came_with(repo, contents.path) else None
    settings = load_settings(repo.root, flags, contents.settings, checked_in, [task.table for task in contents.tasks])
    origin = find_origin(repo, settings)
    tasks = prepare.tasks_of(repo, origin, contents)
    if not tasks:
        settings = msgspec.structs.replace(settings, check=None)
        origin = replace(origin, notices=("There are no rows, and so no tasks.",))
    origin = replace(origin, notices=(*origin.notices, *unconfirmed_headers(contents.tasks)))
    make_plan = partial(prepare.plan, repo, settings, origin, contents.path.name, tasks, skills, inputs=contents.files)
    if dry_run:
        invoker = Invoker(repo.root)
        for task in tasks:
            invoker.for_task(task, skills)
        described = preview.describe(origin.base, settings, [task.spec for task in tasks])
        if as_json:
            print_json(described)
        else:
            preview.print_plan(described)
        try:
            remarks = [notice.text for notice in make_plan().notices]
        except BadInput as error:  # a plan can be read without a model or a key
            remarks = [*origin.notices, f"As things are, a real run would be refused: {error}"]
        for remark in remarks:
            print(plain(remark), file=sys.stderr)
        return 0
    return supervisor.start(repo, make_plan(), Presenter(as_json)).exit


@click.command(cls=CommandWithSettings)
@click.option("--retry", is_flag=True, help="Also give tasks that did not land another go.")
@click.option("--from", "source", metavar="DIR", type=click.Path(path_type=Path), help="Continue from a --checkpoint.")
@setting_flags
@session_option
@json_option
def resume(retry: bool, source: Path | None, session: str | None, as_json: bool, **flags: object) -> int:
    """Continue a crashed, interrupted or paused session.

    It keeps its settings, apart from those given here.
    """
    from ramet.supervisor.checkpoint.restoring import restore
    from ramet.supervisor.session import supervisor
    from ramet.supervisor.session.resuming import resumption
    from ramet.supervisor.views.presenter import Presenter

    if source is None:
        folder = chosen_session(session)
        instructions = partial(resumption, flags=flags, retry=retry)
        return supervisor.reopen(repository_of(folder), folder, instructions, Presenter(as_json)).exit
    if session:
        raise click.UsageError("A checkpoint holds one session, so --from cannot go with --session.")
    if flags["checkpoint"] is None:
        flags["checkpoint"] = str(source)
    repo = current_repository()
    instructions = partial(resumption, flags=flags, retry=retry, moved_to=repo)
    return supervisor.reopen(repo, restore(repo, source), instructions, Presenter(as_json)).exit
