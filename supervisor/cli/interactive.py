"""Commands that open the terminal interface."""

import os

import click

from ramet.supervisor.cli.lookups import chosen_session, current_repository, given_flags, repository_of
from ramet.supervisor.cli.options import CommandWithSettings, session_option, setting_options
from ramet.supervisor.errors import BadInput


@click.command("open", cls=CommandWithSettings)
@setting_options
def open_(**flags: object) -> int:
    """Open the terminal interface. This is what `ramet` alone does."""
    from ramet.supervisor.ui.startup import open_new

    def show_demo() -> int:
        from ramet.supervisor.cli.demo.run import run_demo

        return run_demo(None, {"no_sandbox": flags["no_sandbox"]}, as_json=False)

    _require_terminal()
    return open_new(current_repository(), given_flags(flags), show_demo)


@click.command()
@click.argument("prefix", metavar="[SESSION]", required=False)
@session_option
def attach(prefix: str | None, session: str | None) -> int:
    """Open a running or ended session in the terminal interface."""
    from ramet.supervisor.ui.startup import open_stored

    folder = chosen_session(prefix or session)
    _require_terminal()
    return open_stored(repository_of(folder), folder)


def has_terminal() -> bool:
    """Return whether the streams that the interface uses, standard input and standard error, are a terminal."""
    return os.isatty(0) and os.isatty(2)


def _require_terminal() -> None:
    if not has_terminal():
        raise BadInput("The interface needs a terminal. Without one, use `ramet run`, `ramet batch` and `ramet ps`.")
