"""Options and look-ups that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.text import json_text, one_line, plain

if TYPE_CHECKING:
    from ramet.supervisor.client.blocking import BlockingClient
    from ramet.supervisor.git.repository import Repository
    from ramet.supervisor.log.model import Session
    from ramet.supervisor.log.store import SessionFolder
    from ramet.supervisor.log.task import Task

F = TypeVar("F", bound=Callable[..., object])

json_option = click.option("--json", "as_json", is_flag=True, envvar="RAMET_JSON", help="Print JSON.")
session_option = click.option(
    "--session", metavar="ID", help="A session id, or the start of one. Default: this repository's latest."
)
sandbox_option = click.option(
    "--no-sandbox/--sandbox", default=None, help="Confine nothing. Only for a container that is itself the sandbox."
)
trust_option = click.option(
    "--trust-repo", is_flag=True, default=None, help="Take the repository's settings as trusted, as in CI."
)
skill_option = click.option("--skill", "skills", metavar="NAME", multiple=True, help="Give the agents this skill.")
attempt_option = click.option("--attempt", metavar="N", type=click.IntRange(1), help="Which attempt of a race.")


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


agent_option = click.option(
    "--agent", metavar="NAME", help="claude, codex, gemini, opencode, or one from the settings. Default: built in."
)


def model_options(command: F) -> F:
    return _together(
        click.option("--model", metavar="NAME", help="anthropic/NAME, openai/NAME, or any name with --base-url."),
        click.option("--base-url", metavar="URL", help="A Chat Completions server. Its key, if any, is RAMET_API_KEY."),
    )(command)


def limit_options(command: F) -> F:
    """Values are passed on as text, so that flags, variables and files are checked by the same code."""
    return _together(
        click.option("--jobs", "-j", metavar="N", help="How many children work at once. Default: 16."),
        click.option(
            "--timeout", metavar="DURATION", help="Working time allowed to each task, such as 10m. Default: 2h."
        ),
        click.option(
            "--review/--no-review", default=None, help="Hold each child's work for `ramet merge` or `discard`."
        ),
        click.option("--apply/--no-apply", default=None, help="If everything succeeds, run `ramet apply`."),
        click.option("--limit", metavar="N", help="Run N tasks, project the cost of the rest, and pause."),
        click.option("--max-cost", metavar="USD", help="Pause when the session has cost this much. Default: 100."),
        click.option("--max-tokens", metavar="N", help="The same for its tokens. Default: 500,000,000."),
        click.option("--max-calls", metavar="N", help="The same for its model calls. Default: 50,000."),
        click.option("--max-time", metavar="DURATION", help="The same for its working time. Default: 24h."),
        click.option("--max-task-cost", metavar="USD", help="Pause a task that has cost this much. Default: 25."),
        click.option("--max-task-tokens", metavar="N", help="The same for its tokens. Default: 50,000,000."),
        click.option("--max-steps", metavar="N", help="Model calls allowed to each attempt. Default: 250."),
        click.option(
            "--observers", metavar="on|off", help="The scout and the reviewer. Default: on if there is a lead."
        ),
        click.option("--approvals", metavar="MODE", help="What agents must ask for: on-request, strict or never."),
        click.option(
            "--wait-for-approval/--no-wait-for-approval",
            default=None,
            help="Wait for `ramet approve` instead of denying at once.",
        ),
        click.option("--cluster", metavar="ADDRESS", help="Place children and checks on this Ray cluster."),
        click.option("--results", metavar="FILE", help="Write a line of JSON for each task as it ends."),
        click.option("--junit", metavar="FILE", help="Write a JUnit report."),
        click.option(
            "--checkpoint", metavar="DIR", help="Keep a copy there, for `ramet resume --from` in another clone."
        ),
        sandbox_option,
        model_options,
    )(command)


def setting_options(command: F) -> F:
    return _together(
        click.option("--check", metavar="CMD", help="Must pass on the merged result before the branch moves."),
        click.option("--branch", metavar="NAME", help="A new branch for the result. Default: ramet/<session>."),
        click.option("--base", metavar="REV", help="The commit to start from. Default: HEAD."),
        click.option("--dirty/--no-dirty", default=None, help="Start from uncommitted changes too."),
        click.option("--worktrees", metavar="MODE", help="How worktrees are filled: auto, checkout or overlay."),
        agent_option,
        limit_options,
        trust_option,
    )(command)


def current_repository() -> "Repository":
    from ramet.supervisor.git.plain import repository_or_folder

    return repository_or_folder(current_folder())


def current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Go to your repository.") from None


def chosen_session(prefix: str | None) -> "SessionFolder":
    from ramet.supervisor.client.finding import locate

    return locate(current_folder(), prefix)


def print_json(value: object) -> None:
    print(json_text(value), flush=True)


def repository_of(folder: "SessionFolder") -> "Repository":
    from ramet.supervisor.client.finding import home_of

    return home_of(folder)


def chosen_client(prefix: str | None) -> "BlockingClient":
    from ramet.supervisor.client.blocking import BlockingClient

    return BlockingClient.attach(prefix, current_folder())


def session_in_git(prefix: str | None) -> "SessionFolder":
    folder = chosen_session(prefix)
    if (start := folder.read().start).in_place:
        raise BadInput(f"Session {folder.id} ran outside git, so it has no commits. Its work is in {start.repository}.")
    return folder


def report_tasks(session: "Session", tasks: Sequence["Task"], as_json: bool, code: int | None = None) -> int:
    """Print how `tasks` stand. Returns the exit code, by default the one that they alone deserve."""
    from ramet.supervisor.ui import rows

    if code is None:
        landed = all(task.ok and not rows.stranded(task) for task in tasks)
        code = Exit.OK if landed else Exit.INCOMPLETE
        if not all(task.ending for task in tasks):
            code = session.exit if session.stop or not any(rows.hint(session, task) for task in tasks) else Exit.PAUSED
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
