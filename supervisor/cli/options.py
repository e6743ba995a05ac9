"""Options and look-ups that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from ramet.supervisor.errors import BadInput

if TYPE_CHECKING:
    from ramet.supervisor.git.repository import Repository
    from ramet.supervisor.log.store import SessionFolder

F = TypeVar("F", bound=Callable[..., object])

json_option = click.option("--json", "as_json", is_flag=True, envvar="RAMET_JSON", help="Print JSON.")
session_option = click.option(
    "--session", metavar="ID", help="A session id, or the start of one. Default: this repository's latest."
)


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def model_options(command: F) -> F:
    return _together(
        click.option("--model", metavar="NAME", help="anthropic/NAME, openai/NAME, or any name with --base-url."),
        click.option("--base-url", metavar="URL", help="A Chat Completions server. Its key, if any, is RAMET_API_KEY."),
    )(command)


def setting_options(command: F) -> F:
    """Values are passed on as text, so that flags, variables and files are checked by the same code."""
    return _together(
        click.option("--jobs", "-j", metavar="N", help="How many children work at once. Default: 16."),
        click.option("--check", metavar="CMD", help="Must pass on the merged result before the branch moves."),
        click.option("--branch", metavar="NAME", help="A new branch for the result. Default: ramet/<session>."),
        click.option("--base", metavar="REV", help="The commit to start from. Default: HEAD."),
        click.option("--dirty/--no-dirty", default=None, help="Start from uncommitted changes too."),
        click.option("--apply/--no-apply", default=None, help="If everything succeeds, run `ramet apply`."),
        click.option(
            "--timeout", metavar="DURATION", help="Working time allowed to each task, such as 10m. Default: 2h."
        ),
        model_options,
        click.option("--worktrees", metavar="MODE", help="How worktrees are filled: auto or checkout."),
    )(command)


def current_repository() -> "Repository":
    from ramet.supervisor.git.repository import Repository

    try:
        return Repository(Path.cwd())
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Go to your repository.") from None


def chosen_session(prefix: str | None) -> "SessionFolder":
    """Given an id, this also works outside the repository."""
    from ramet.supervisor.log.store import find_session

    try:
        common = current_repository().common
    except BadInput:
        if not prefix:
            raise
        common = None
    return find_session(common, prefix)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)
