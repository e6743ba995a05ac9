"""The parameters that `ramet pr` and the interface's `/pr` share."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ramet.supervisor.publish.proposals import PullRequestOptions

# Apart from `body_file`, they are named as in `PullRequestOptions`.
PR_OPTIONS = (
    click.Argument(["names"], metavar="[ID]...", nargs=-1),
    click.Option(
        ["--split"],
        type=click.Choice(["tasks", "owners"]),
        help="Open one for each task, or for each set of CODEOWNERS. Each is checked alone.",
    ),
    click.Option(["--title"], metavar="TEXT", help="Default: what the work changes."),
    click.Option(["--body-file"], metavar="FILE", help="Take the body from this file, or with - from standard input."),
    click.Option(["--label", "labels"], metavar="NAME", multiple=True, help="Add this label. May be repeated."),
    click.Option(
        ["--reviewer", "reviewers"], metavar="HANDLE", multiple=True, help="Ask this person or team. May be repeated."
    ),
    click.Option(
        ["--base"], metavar="BRANCH", help="The branch to merge into. Default: the one on which the session began."
    ),
    click.Option(["--remote"], metavar="NAME", help="The remote to push to. Default: the one that git pushes to."),
    click.Option(
        ["--history"],
        type=click.Choice(["merge", "tasks", "single"]),
        help="Keep the merges, or make one commit for each task, or one in all.",
    ),
    click.Option(["--signoff/--no-signoff"], default=None, help="Add your Signed-off-by to each commit."),
    click.Option(["--sign/--no-sign"], default=None, help="Sign each commit, with your git settings."),
    click.Option(["--draft"], is_flag=True, help="Open it as a draft."),
    click.Option(["--dry-run"], is_flag=True, help="Print the title and the body, and push nothing."),
    click.Option(["--push-only"], is_flag=True, help="Push, and open nothing."),
    click.Option(["--allow-flagged", "flagged"], is_flag=True, help="Push although workflows or hooks are changed."),
)


def read_options(body_file: str | None, **values: Any) -> "PullRequestOptions":
    """Return the options that the values of `PR_OPTIONS` stand for."""
    from ramet.supervisor.publish.proposals import PullRequestOptions
    from ramet.supervisor.textfile import decode, read_text

    body = None
    if body_file == "-":
        body = decode(sys.stdin.buffer.read(), errors="replace")
    elif body_file is not None:
        body = read_text(Path(os.path.expanduser(body_file)))
    return PullRequestOptions(body=body, **values)
