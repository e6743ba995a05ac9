"""Commands that another program drives."""

from typing import TYPE_CHECKING

import click

from ramet.supervisor.cli.lookups import current_folder, given_flags
from ramet.supervisor.cli.options import CommandWithSettings, setting_options

if TYPE_CHECKING:
    from ramet.supervisor.views.presenter import Presenter


@click.command(cls=CommandWithSettings)
@setting_options
def mcp(**flags: object) -> None:
    """Serve the subagent tools on standard input and output, so that any MCP client can be the lead.

    A session starts in the current repository when the first child is spawned.
    """
    import trio

    from ramet.supervisor.client.outside_lead import serve

    trio.run(serve, current_folder(), given_flags(flags))


# A script or an interface of release 0.1.0 that is still running after an upgrade starts its supervisors with these
# two commands, and takes the session's id from the first line of JSON that they print.


@click.command(hidden=True)
def serve() -> int:
    """Supervise a session for a script. Standard input gives a line of settings, and is then its lifeline."""
    from ramet.supervisor.client.job_runner import take_standard_input
    from ramet.supervisor.client.jobs import StartEmpty
    from ramet.supervisor.client.starting import start_session

    flags, lifeline = take_standard_input()
    return start_session(current_folder(), StartEmpty(flags=flags), _json_only(), lifeline).exit


@click.command(hidden=True)
@click.argument("session", required=False)
def preside(session: str | None) -> int:
    """Supervise an interactive session, which outlives the interface. Standard input gives a line of settings."""
    from ramet.supervisor.client.job_runner import take_standard_input
    from ramet.supervisor.client.jobs import Resume, StartInteractive
    from ramet.supervisor.client.resuming import resume_session
    from ramet.supervisor.client.starting import start_session

    flags, _ = take_standard_input()
    if session:
        resumption = Resume(session=session, interactive=True, flags=flags)
        return resume_session(current_folder(), resumption, _json_only()).exit
    title = flags.pop("title")
    return start_session(current_folder(), StartInteractive(title=title, flags=flags), _json_only()).exit


def _json_only() -> "Presenter":
    from ramet.supervisor.views.presenter import Presenter

    return Presenter(True, progress=False, closing=False)
