"""The options that `ramet pr` and the interface's `/pr` share. They are named as in `PullRequestOptions`."""

import click

PR_OPTIONS = (
    click.Option(["--title"], metavar="TEXT", help="Default: made from the objective or the tasks."),
    click.Option(
        ["--base"], metavar="BRANCH", help="The branch to merge into. Default: the one on which the session began."
    ),
    click.Option(["--remote"], metavar="NAME", help="Default: that branch's remote, or origin."),
    click.Option(["--draft"], is_flag=True, help="Open it as a draft."),
    click.Option(["--push-only"], is_flag=True, help="Push, and open nothing."),
    click.Option(["--allow-flagged", "flagged"], is_flag=True, help="Push although workflows or hooks are changed."),
)
