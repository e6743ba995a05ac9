"""The commands that list, show and import skills."""

import dataclasses
from typing import TYPE_CHECKING

import click

from ramet.supervisor.cli.lookups import project_root
from ramet.supervisor.cli.options import json_option
from ramet.supervisor.cli.printing import answer, print_aside, print_json
from ramet.supervisor.errors import Exit
from ramet.supervisor.text import one_line, plain

if TYPE_CHECKING:
    from ramet.supervisor.extensions.skills.library import Entry


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def skills(context: click.Context, as_json: bool) -> None:
    """List, show and import skills. Invoke one with /NAME at the start of a prompt, or --skill."""
    if context.invoked_subcommand is None:
        context.invoke(list_skills, as_json=as_json)


@skills.command("list")
@json_option
def list_skills(as_json: bool) -> None:
    """List the skills of this project, your own, and those that are built in."""
    from rich.text import Text

    from ramet.supervisor.extensions.skills.library import discover
    from ramet.supervisor.views import tables

    library = discover(project_root())
    if as_json:
        broken = [{"path": str(folder), "reason": reason} for folder, reason in library.broken.items()]
        print_json({"skills": [_row(entry) for entry in library.skills.values()], "broken": broken})
    else:
        table = tables.Table("SKILL", "FROM", "DESCRIPTION")
        for entry in library.skills.values():
            table.add_row(Text(entry.name), entry.level, Text(one_line(entry.description, 500)))
        tables.show(tables.console(), table)
    for reason in library.broken.values():
        print_aside(f"ramet: {reason}")


@skills.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Print what an agent is given when the skill is invoked."""
    from ramet.supervisor.extensions.skills.library import discover

    entry = discover(project_root()).find(name.removeprefix("/"))
    body = entry.load().body
    answer(as_json, {**_row(entry), "body": body}, f"{entry.name}: {entry.description}\n{entry.path}\n\n{body}")


@skills.command("import")
@click.argument("source", metavar="[claude|codex|FOLDER]", required=False)
@click.option("--force", is_flag=True, help="Replace skills of the same name.")
@json_option
def import_(source: str | None, force: bool, as_json: bool) -> int:
    """Copy the skills of Claude Code and Codex, or those in a folder."""
    from ramet.supervisor.extensions.skills.importing import import_skills

    found = list(import_skills(source, project_root(), replace=force))
    if as_json:
        print_json({"skills": [dataclasses.asdict(one) for one in found]})
        return Exit.OK
    for skill in found:
        outcome = f"copied to {skill.path}" if skill.path else f"left out. {skill.reason}"
        print(plain(f"{skill.name}: {outcome}"))
    if not found:
        print_aside(f"No skills were found for {source or 'claude or codex'}. A skill is a folder with a SKILL.md.")
    return Exit.OK


def _row(entry: "Entry") -> dict[str, str]:
    return {"name": entry.name, "description": entry.description, "level": entry.level, "path": str(entry.path)}
