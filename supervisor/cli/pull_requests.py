"""`ramet pr`."""

import dataclasses
import os
from typing import Any

import click

from ramet.supervisor.cli.lookups import chosen_session
from ramet.supervisor.cli.options import json_option, session_option
from ramet.supervisor.cli.printing import print_aside, print_json
from ramet.supervisor.client.pr_options import PR_OPTIONS, read_options
from ramet.supervisor.text import plain


@click.command(params=list(PR_OPTIONS))
@click.option("--yes", "-y", is_flag=True, help="At a terminal, send it without showing it first.")
@session_option
@json_option
def pr(session: str | None, as_json: bool, yes: bool, **values: Any) -> None:
    """Push the result, or only the named tasks, and open a pull request through gh."""
    from ramet.supervisor.cli.pr_preview import confirm
    from ramet.supervisor.client import proposing
    from ramet.supervisor.client.outcomes import describe_push, show_proposals

    folder = chosen_session(session)
    options = read_options(**values)
    prepared = proposing.prepare(folder, options, print_aside)
    is_at_terminal = all(os.isatty(descriptor) for descriptor in (0, 1, 2))
    if is_at_terminal and not yes and not options.dry_run:
        prepared = confirm(folder, prepared)
    published = proposing.publish(folder, options, prepared, print_aside)

    if options.dry_run and published.pull_requests and not as_json:
        print(plain(show_proposals(published.pull_requests)), flush=True)
    for line in describe_push(folder.read(), published):
        print_aside(line)
    if as_json:
        print_json(dataclasses.asdict(published))
        return
    for proposal in published.pull_requests:
        if proposal.url:
            print(plain(proposal.url))
