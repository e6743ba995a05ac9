"""Commands that start a session."""

import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ramet.supervisor.cli.lookups import chosen_session, current_folder, current_repository
from ramet.supervisor.cli.options import (
    CommandWithSettings,
    image_option,
    json_option,
    session_option,
    setting_flags,
    setting_options,
    skill_option,
)
from ramet.supervisor.cli.printing import answer, print_aside, print_json
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.loading import loading_code

if TYPE_CHECKING:
    from ramet.supervisor.client import jobs

_REMINDER_SECONDS = 3


@click.command(cls=CommandWithSettings)
@click.argument("objective", required=False)
@click.option(
    "--goal", metavar="[TEXT]", is_flag=False, flag_value="", help="Pin the objective, or TEXT, as in `ramet goal`."
)
@image_option
@skill_option
@setting_options
@json_option
def run(
    objective: str | None,
    goal: str | None,
    images: tuple[str, ...],
    skills: tuple[str, ...],
    as_json: bool,
    **flags: object,
) -> int:
    """Have a lead agent split a job and fan it out.

    OBJECTIVE is the job in plain words, or - to read it from standard input.
    """
    from ramet.supervisor.client.jobs import StartLead

    text = _read_objective(objective or goal or "")
    has_own_text = objective and goal
    if goal is not None and not has_own_text:
        goal = text
    return _start(StartLead(objective=text, goal=goal, images=images, skills=skills, flags=flags), as_json)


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
    from ramet.supervisor.client.jobs import StartLead

    return _start(StartLead(objective=text, goal=text, skills=skills, flags=flags), as_json)


@click.command(cls=CommandWithSettings)
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Print the plan, and start nothing.")
@click.option("--only", metavar="ID", multiple=True, help="Run only this task and those that it needs. Repeatable.")
@click.option("--session", metavar="ID", help="Go on in that session, with the file as it is now.")
@click.option("--retry", is_flag=True, help="With --session, also retry the unchanged tasks that did not land.")
@skill_option
@setting_options
@json_option
def batch(
    file: Path,
    dry_run: bool,
    only: tuple[str, ...],
    session: str | None,
    retry: bool,
    skills: tuple[str, ...],
    as_json: bool,
    **flags: object,
) -> int:
    """Run the tasks in a file: TOML, JSON, JSON Lines, CSV, or a prompt on each line.

    FILE may also be the name of a workflow in .ramet/workflows. With --session, tasks that have landed do not run
    again, and new and changed ones do.
    """
    from ramet.supervisor.client.jobs import StartBatch

    job = StartBatch(file=str(file), skills=skills, only=only, flags=flags)
    if session == "":
        raise click.UsageError("--session is empty. Give the id of a session. `ramet sessions` lists them.")
    if retry and not session:
        raise click.UsageError("--retry needs --session, since a new session has nothing to retry.")
    if session and dry_run:
        _preview_revision(job, session, as_json, retry=retry)
        return Exit.OK
    if session:
        return _continue(job, session, as_json, retry=retry)
    if dry_run:
        _preview(job, as_json)
        return Exit.OK
    return _start(job, as_json)


@click.command(cls=CommandWithSettings)
@click.option("--retry", is_flag=True, help="Also give tasks that did not land another go.")
@click.option("--from", "source", metavar="DIR", type=click.Path(path_type=Path), help="Continue from a --checkpoint.")
@setting_flags
@session_option
@json_option
def resume(retry: bool, source: Path | None, session: str | None, as_json: bool, **flags: object) -> int:
    """Continue a crashed, interrupted or paused session.

    It keeps its settings, apart from those given here. With --check, it only sends the saved work through the merge
    queue again under that check, also if the session has finished. That calls no model and runs no task's command.
    """
    from ramet.supervisor.client.jobs import Resume
    from ramet.supervisor.client.resuming import resume_session
    from ramet.supervisor.views.presenter import Presenter

    if source and session:
        raise click.UsageError("A checkpoint holds one session, so --from cannot go with --session.")
    job = Resume(session=session, checkpoint=str(source) if source else None, retry=retry, flags=flags)
    return resume_session(current_folder(), job, Presenter(as_json)).exit


def _read_objective(given: str) -> str:
    from ramet.supervisor.textfile import MAX_BYTES, decode

    text = given
    if given == "-":
        data = _read_standard_input(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadInput(f"The objective is over the limit of {MAX_BYTES >> 20} MiB. Name a file in it instead.")
        text = decode(data, errors="replace")
    if not text.strip():
        raise BadInput('The objective is empty. Say what to do: ramet run "Add type hints to every module"')
    return text


def _read_standard_input(count: int) -> bytes:
    """Read for as long as it takes, since a person or a long test run may be writing. Say so if it takes long."""
    notice = "Waiting for the objective on standard input. Ctrl-D ends it at a terminal, and Ctrl-C gives up."
    reminder = threading.Timer(_REMINDER_SECONDS, print_aside, [notice])
    reminder.start()
    try:
        return sys.stdin.buffer.read(count)
    finally:
        reminder.cancel()
        reminder.join()


def _start(job: "jobs.Start", as_json: bool) -> int:
    with loading_code():
        from ramet.supervisor.client.starting import start_session
        from ramet.supervisor.views.presenter import Presenter

    return start_session(current_folder(), job, Presenter(as_json)).exit


def _continue(job: "jobs.StartBatch", session: str, as_json: bool, *, retry: bool) -> int:
    from ramet.supervisor.client.resuming import continue_batch
    from ramet.supervisor.views.presenter import Presenter

    return continue_batch(current_folder(), job, session, Presenter(as_json), retry=retry).exit


def _preview_revision(job: "jobs.StartBatch", session: str, as_json: bool, *, retry: bool) -> None:
    """Print what would become of each task if the session went on with the file."""
    from ramet.supervisor.client.lookup import repository_of
    from ramet.supervisor.client.resuming import request_to_continue
    from ramet.supervisor.session import revising

    folder = chosen_session(session)
    repo = repository_of(folder)
    state = folder.read()
    request = request_to_continue(repo, job, retry=retry)
    proposal = revising.propose(repo, state, request)
    answer(
        as_json, proposal.report.record, "\n".join([*proposal.report.lines, "This is a dry run, so nothing was done."])
    )
    try:
        revising.instruct(repo, state, request, proposal)
    except BadInput as error:
        print_aside(f"As things are, a real run would be refused: {error}")


def _preview(job: "jobs.Start", as_json: bool) -> None:
    """Print the tasks that the session would run, and then what it would warn of or refuse."""
    from ramet.supervisor.agents.requirements import about_list_prices
    from ramet.supervisor.client.starting import draft_session
    from ramet.supervisor.extensions.roles.assigning import RoleLoader
    from ramet.supervisor.extensions.skills.invoking import SkillLoader
    from ramet.supervisor.session import prepare
    from ramet.supervisor.views import preview

    repo = current_repository()
    draft = draft_session(repo, job)
    # An unknown skill or role is a fault in the plan itself, so even a dry run refuses it.
    skill_loader = SkillLoader(repo.root)
    for task in draft.tasks:
        skill_loader.for_task(task, draft.skills)
    role_loader = RoleLoader(repo.root, in_place=repo.in_place)
    specs = [role_loader.assign(spec, draft.settings) for spec in draft.specs]
    described = preview.describe(draft.origin.base, draft.settings, specs)
    if as_json:
        print_json(described)
    else:
        preview.print_plan(described)
    try:
        remarks = [notice.text for notice in prepare.plan(repo, draft).notices]
        remarks += about_list_prices(draft.settings, specs)
    except BadInput as error:  # a plan can be read without a model or a key
        remarks = [*draft.origin.notices, f"As things are, a real run would be refused: {error}"]
    for remark in remarks:
        print_aside(remark)
