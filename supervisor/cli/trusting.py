"""The `ramet trust` command."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ramet.supervisor.cli.lookups import current_repository
from ramet.supervisor.cli.options import json_option
from ramet.supervisor.cli.printing import answer
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.text import plain

if TYPE_CHECKING:
    from ramet.supervisor.settings.schema import TaskSpec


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
    from ramet.supervisor.settings import load
    from ramet.supervisor.settings import trust as store
    from ramet.supervisor.taskfiles.taskfile import locate

    root = current_repository().root
    path = locate(file, root).absolute() if file else load.repository_file(root)
    if revoke:
        store.remember(path, None)
        answer(as_json, {"file": str(path), "trusted": False}, f"{path} is not trusted.")
        return Exit.OK
    if not path.is_file():
        raise BadInput(f"{path}: No such file, so there is nothing to trust.")
    contents = _read_settings_and_tasks(path, root)
    if contents is None:
        store.remember(path, store.file_hash(path))
        answer(as_json, {"file": str(path), "trusted": True}, "Trusted, for sessions that have begun.")
        return Exit.OK
    values, tasks = contents
    fingerprint = store.digest(root, path, values)
    wanted = store.needing_trust(values, load.load_settings(None, {}), tasks)
    scripts = list(store.scripts(root, values))
    if not as_json:
        _show(path, wanted, scripts)
        must_ask = wanted and not yes and sys.stdin.isatty()
        if must_ask and not click.confirm("Trust it?"):
            return Exit.INCOMPLETE
    store.remember(path, fingerprint)
    answer(as_json, {"file": str(path), "trusted": True, "settings": wanted, "scripts": scripts}, "Trusted.")
    return Exit.OK


def _read_settings_and_tasks(path: Path, root: Path) -> tuple[Mapping[str, Any], list["TaskSpec"]] | None:
    """Return what a settings file or a task file holds. Return None for any other file, which is taken for a script."""
    from ramet.supervisor.settings import load
    from ramet.supervisor.taskfiles import rows, taskfile

    if path == load.repository_file(root):
        return load.from_file(path), []
    if path.suffix not in (".toml", *rows.JSON, *rows.TABLES):
        return None
    try:
        contents = taskfile.read_own_task_file(path, root)
    except BadInput:
        if path.suffix == ".toml":
            raise
        # JSON or a table that holds no tasks may be a file that a hook names.
        return None
    return contents.settings, [task.table for task in contents.tasks]


def _show(path: Path, wanted: Mapping[str, Any], scripts: list[str]) -> None:
    import tomli_w

    if not wanted:
        print(plain(f"{path} needs no trust today."))
        return
    print(plain(f"{path} asks for:\n\n{tomli_w.dumps(wanted)}"))
    if "hooks" in wanted or "mcp_servers" in wanted:
        warning = "Hooks and MCP servers run as you, outside the sandbox."
        if scripts:
            warning += f" Read these too: {', '.join(scripts)}"
        print(plain(warning))
