"""`ramet trust`."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from ramet.supervisor.cli.lookups import current_repository
from ramet.supervisor.cli.options import json_option
from ramet.supervisor.cli.printing import answer
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.text import plain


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

    from ramet.supervisor.settings import load
    from ramet.supervisor.settings import trust as store
    from ramet.supervisor.taskfiles import rows, taskfile

    root = current_repository().root
    path = taskfile.locate(file, root).absolute() if file else load.repository_file(root)
    if revoke:
        store.remember(path, None)
        answer(as_json, {"file": str(path), "trusted": False}, f"{path} is not trusted.")
        return Exit.OK
    if not path.is_file():
        raise BadInput(f"{path}: No such file, so there is nothing to trust.")
    contents = None
    if path != load.repository_file(root) and path.suffix in (".toml", *rows.JSON, *rows.TABLES):
        with suppress(*[BadInput] * (path.suffix != ".toml")):
            contents = taskfile.read_own_task_file(path, root)
    if path.suffix != ".toml" and not contents:
        store.remember(path, store.file_hash(path))
        answer(as_json, {"file": str(path), "trusted": True}, "Trusted, for sessions that have begun.")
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
    answer(as_json, {"file": str(path), "trusted": True, "settings": powers, "scripts": scripts}, "Trusted.")
    return Exit.OK
