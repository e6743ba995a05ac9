"""Commands that another program drives."""

import json
import os

import click

from ramet.supervisor.cli.options import current_folder, current_repository, setting_options


@click.command()
@setting_options
def mcp(**flags: object) -> None:
    """Serve the subagent tools on standard input and output, so that any MCP client can be the lead.

    A session starts in the current repository when the first child is spawned.
    """
    import trio

    from ramet.supervisor.client.outside_lead import serve

    trio.run(serve, current_folder(), {name: value for name, value in flags.items() if value is not None})


@click.command(hidden=True)
def serve() -> int:
    """The supervisor that the Python API starts. Standard input gives a line of settings, then is its lifeline."""
    from ramet.supervisor.agents import hiring
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.settings.schema import TaskSpec
    from ramet.supervisor.ui.presenter import Presenter

    # Unbuffered, so that nothing after the line is taken.
    with open(0, "rb", buffering=0, closefd=False) as given:
        flags = json.loads(given.readline())
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    repo = current_repository()
    settings = load_settings(repo.root, flags)
    if settings.agent:
        hiring.require(settings, [TaskSpec(id="any", prompt="any")])
    plan = prepare.plan(repo, settings, prepare.origin(repo, settings), "opened by a client", [])
    return supervisor.start(repo, plan, Presenter(True, progress=False, closing=False), lifeline).exit
