"""The parameters that `ramet apply` and the interface's `/apply` share. They are named as in `ApplyOptions`."""

import click

APPLY_PARAMETERS = (
    click.Argument(["tasks"], metavar="[ID]...", nargs=-1),
    click.Option(["--history"], metavar="SHAPE", help="merge, tasks or single. Default: as before, or the setting."),
    click.Option(["--signoff/--no-signoff"], default=None, help="Add your Signed-off-by trailer to each commit."),
    click.Option(["--sign/--no-sign"], default=None, help="Sign each commit, with your git settings."),
    click.Option(["--uncommitted"], is_flag=True, help="Leave the changes in your working files, and commit nothing."),
    click.Option(["--undo"], is_flag=True, help="Take back the last apply in this checkout."),
)
