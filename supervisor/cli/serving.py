"""Commands that another program drives."""

import json
import os
from functools import partial

import click

from ramet.supervisor.cli.lookups import chosen_session, current_folder, current_repository, repository_of
from ramet.supervisor.cli.options import CommandWithSettings, setting_options


@click.command(cls=CommandWithSettings)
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
    from ramet.supervisor.agents import requirements
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.session.origin import find_origin
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.views.presenter import Presenter

    # Unbuffered, so that nothing after the line is taken.
    with open(0, "rb", buffering=0, closefd=False) as given:
        flags = json.loads(given.readline())
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    repo = current_repository()
    settings = load_settings(repo.root, flags)
    if settings.agent:
        requirements.require(settings, [requirements.ANY_AGENT])
    plan = prepare.plan(repo, settings, find_origin(repo, settings), "opened by a client", [])
    return supervisor.start(repo, plan, Presenter(True, progress=False, closing=False), lifeline).exit


@click.command(hidden=True)
@click.argument("session", required=False)
def preside(session: str | None) -> int:
    """The supervisor of an interactive session, which outlives the interface. Standard input gives a line of flags."""
    from ramet.supervisor.session import prepare, supervisor
    from ramet.supervisor.session.origin import find_origin
    from ramet.supervisor.session.resuming import resumption
    from ramet.supervisor.settings.load import load_settings
    from ramet.supervisor.views.presenter import Presenter

    flags, presenter = json.loads(input()), Presenter(True, progress=False, closing=False)
    if session:
        folder = chosen_session(session)
        instructions = partial(resumption, flags=flags, interactive=True)
        return supervisor.reopen(repository_of(folder), folder, instructions, presenter).exit
    repo, title = current_repository(), flags.pop("title")
    settings = load_settings(repo.root, flags)
    plan = prepare.plan(repo, settings, find_origin(repo, settings), title, [], interactive=True)
    return supervisor.start(repo, plan, presenter).exit
