"""Commands by which the user allows something: an agent's call, or a repository's settings."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from ramet.supervisor.cli.options import (
    chosen_session,
    current_repository,
    json_option,
    print_json,
    repository_of,
    session_option,
)
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.text import plain


@click.command()
@session_option
@json_option
def approvals(session: str | None, as_json: bool) -> None:
    """List the calls that wait for your approval."""
    from ramet.supervisor.ui import consent

    state = chosen_session(session).read()
    if as_json:
        print_json({"session": state.id, "approvals": list(map(consent.row, state.waiting_approvals))})
    elif state.waiting_approvals:
        print("\n\n".join(consent.describe(state, approval) for approval in state.waiting_approvals))
    else:
        print("No approval is waiting.", file=sys.stderr)


@click.command()
@click.argument("name", metavar="[NUMBER|ID]", required=False)
@click.option("--always", is_flag=True, help="Also allow the same thing from now on, in this repository.")
@click.option("--prefix", metavar="WORDS", help="Always allow every command that starts with these words.")
@session_option
@json_option
def approve(name: str | None, always: bool, prefix: str | None, session: str | None, as_json: bool) -> None:
    """Allow a waiting call, given its number or its task's id. If only one waits, neither is needed."""
    from ramet.supervisor.settings.access import check_rule

    try:
        check_rule(prefix) if prefix else None
    except ValueError as error:
        raise BadInput(f"--prefix: {error}") from None
    _answer(name, session, as_json, allowed=True, always=always or bool(prefix), prefix=prefix)


@click.command()
@click.argument("name", metavar="[NUMBER|ID]", required=False)
@click.option("--reason", metavar="TEXT", help="What the agent is told.")
@session_option
@json_option
def deny(name: str | None, reason: str | None, session: str | None, as_json: bool) -> None:
    """Refuse a waiting call, given its number or its task's id. The agent goes on without it."""
    _answer(name, session, as_json, allowed=False, reason=reason)


def _answer(
    name: str | None,
    session: str | None,
    as_json: bool,
    *,
    allowed: bool,
    reason: str | None = None,
    always: bool = False,
    prefix: str | None = None,
) -> None:
    from ramet.supervisor.approvals import answers, saved
    from ramet.supervisor.approvals.wording import in_question
    from ramet.supervisor.log.events import ApprovalDecided
    from ramet.supervisor.session.errands import give_answer

    folder = chosen_session(session)
    repo, approval = repository_of(folder), answers.find(folder.read(), name)
    decided = ApprovalDecided(approval.number, allowed, answers.by_the_user(), reason, always, prefix)
    numbers = give_answer(repo, folder, decided)
    if always:
        saved.store(repo.root, approval.asked, decided)
    if as_json:
        print_json({"session": folder.id, "allowed": allowed, "approvals": numbers})
        return
    others = f", and {len(numbers) - 1} more that waited on the same" if len(numbers) > 1 else ""
    print(
        plain(f"{'Approved' if allowed else 'Denied'} for {approval.attempt.task.id}: {in_question(approval)}{others}")
    )
    if not folder.is_live():
        print(f"Next: ramet resume --session {folder.id}", file=sys.stderr)


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False), required=False)
@click.option("--yes", "-y", is_flag=True, help="Do not ask. Without a terminal, nothing is asked either.")
@click.option("--revoke", is_flag=True, help="Take the trust away.")
@json_option
def trust(file: Path | None, yes: bool, revoke: bool, as_json: bool) -> int:
    """Show, then trust, the repository's settings that run programs, widen the sandbox or redirect the model.

    FILE is a task file, a workflow, or a hook's script that has changed under a session. Default: .ramet/config.toml.
    Any change to it takes the trust away.
    """
    import tomli_w

    from ramet.supervisor.settings import load, rows, taskfile
    from ramet.supervisor.settings import trust as store

    root = current_repository().root
    path = taskfile.locate(file, root).absolute() if file else load.repository_file(root)
    if revoke:
        store.remember(path, None)
        print_json({"file": str(path), "trusted": False}) if as_json else print(f"{plain(str(path))} is not trusted.")
        return Exit.OK
    if not path.is_file():
        raise BadInput(f"{path}: No such file, so there is nothing to trust.")
    contents = None
    if path != load.repository_file(root) and path.suffix in (".toml", *rows.JSON, *rows.TABLES):
        with suppress(*[BadInput] * (path.suffix != ".toml")):
            contents = taskfile.read_own_task_file(path, root)
    if path.suffix != ".toml" and not contents:
        store.remember(path, store.file_hash(path))
        print_json({"file": str(path), "trusted": True}) if as_json else print("Trusted, for sessions that have begun.")
        return Exit.OK
    values = contents.settings if contents else load.from_file(path)
    tasks = [task.table for task in contents.tasks] if contents else []
    content, powers = store.digest(root, path, values), store.powers(values, load.load_settings(None, {}), tasks)
    scripts = list(store.scripts(root, values))
    if not as_json:
        print(plain(f"{path} asks for:\n\n{tomli_w.dumps(powers)}" if powers else f"{path} needs no trust today."))
        if {"hooks", "mcp_servers"} & powers.keys():
            named = f" Read these too: {', '.join(scripts)}" if scripts else ""
            print(plain(f"Hooks and MCP servers run as you, outside the sandbox.{named}"))
        if powers and not yes and sys.stdin.isatty() and not click.confirm("Trust it?"):
            return Exit.INCOMPLETE
    store.remember(path, content)
    print_json({"file": str(path), "trusted": True, "settings": powers, "scripts": scripts}) if as_json else print(
        "Trusted."
    )
    return Exit.OK
