"""Commands that hand a session's work to the user."""

import dataclasses
import re

import click

from ramet.supervisor.cli.options import chosen_session, current_repository, json_option, print_json, session_option
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.text import plain


@click.command()
@session_option
@json_option
def apply(session: str | None, as_json: bool) -> None:
    """Bring a session's result into your current branch."""
    from ramet.supervisor.merge.apply import apply_result
    from ramet.supervisor.ui.closing import describe_applied

    repo = current_repository()
    applied = apply_result(repo, chosen_session(session).read())
    print_json(dataclasses.asdict(applied)) if as_json else print(plain(describe_applied(applied)))


@click.command()
@click.argument("task", metavar="ID")
@click.argument("name", required=False)
@session_option
@json_option
def branch(task: str, name: str | None, session: str | None, as_json: bool) -> None:
    """Make an ordinary branch of a task's saved work, and print its name."""
    repo = current_repository()
    state = chosen_session(session).read()
    attempt = state.task(task).attempt
    if attempt is None or attempt.commit is None:
        raise RametError(f'"{task}" has no saved work. If it is still running, `ramet diff` shows its edits.')
    name = name or f"ramet/{state.id}-{re.sub(r'[^A-Za-z0-9_]+', '-', task).strip('-')[:80] or attempt.number}"
    if repo.resolve(f"refs/heads/{name}") != attempt.commit:
        made = repo.git("branch", "--no-track", "--", name, attempt.commit, check=False)
        if made.code:
            raise BadInput(f"{made.errors.removeprefix('fatal: ')}. Give another NAME.")
    print_json({"session": state.id, "id": task, "branch": name, "commit": attempt.commit}) if as_json else print(name)
