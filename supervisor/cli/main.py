"""The `ramet` command."""

import gc
import io
import os
import sys
from typing import TYPE_CHECKING

import click

from ramet.supervisor.cli import (
    approvals,
    completion,
    deliver,
    directory,
    inspect,
    interactive,
    pull_requests,
    records,
    review,
    roles,
    serving,
    setup,
    skills,
    start,
    steer,
    trusting,
)
from ramet.supervisor.errors import Exit, RametError, lack_of
from ramet.supervisor.git.environment import drop_repository_variables
from ramet.supervisor.text import plain

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_COMMANDS = (
    interactive.open_,
    interactive.attach,
    start.run,
    start.batch,
    start.goal,
    start.resume,
    inspect.ps,
    inspect.logs,
    inspect.diff,
    inspect.sessions,
    steer.send,
    steer.answer_question,
    steer.cancel,
    steer.spawn,
    steer.wait,
    steer.shell,
    approvals.approvals,
    approvals.approve,
    approvals.deny,
    interactive.review,
    review.merge,
    review.discard,
    review.drop,
    review.sync,
    deliver.apply,
    pull_requests.pr,
    deliver.branch,
    records.report,
    records.export,
    records.replay,
    records.gc,
    serving.mcp,
    serving.serve,
    serving.preside,
    skills.skills,
    roles.roles,
    trusting.trust,
    setup.init,
    setup.doctor,
    setup.demo,
    completion.completion,
)
_INTERRUPTED = 130  # as a shell reports SIGINT


class _MainGroup(click.Group):
    """The group of all commands. It lists them in the order above, and runs `open` if none is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        own = super().shell_complete(ctx, incomplete)
        of_open = interactive.open_.shell_complete(click.Context(interactive.open_), incomplete)
        return [*own, *(item for item in of_open if item.value != "--help")]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = directory.enter_folders(args, completing=ctx.resilient_parsing)
        if args:
            means_open = args[0].startswith("--") and args[0] not in ("--help", "--version")
        else:
            # While a shell completes the first word, that word may still become a command.
            means_open = interactive.has_terminal() and not ctx.resilient_parsing
        return super().parse_args(ctx, ["open", *args] if means_open else args)


@click.group(
    cls=_MainGroup,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@directory.option
@click.version_option(package_name="ramet", message="ramet %(version)s")
def ramet() -> None:
    """Run many coding agents on one git repository at once, each in a sandboxed worktree, and merge their work.

    With no command, it opens the terminal interface. New here? Try `ramet demo`.
    """


def main() -> None:
    """Run the command in `sys.argv`, print any error without a traceback, and exit."""
    # Start-up makes a great many objects that all stay, and by default Python would search them hundreds of times.
    gc.set_threshold(20_000)
    drop_repository_variables(os.environ)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Without line buffering, a log that gets both streams would have their lines out of order.
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    if "_RAMET_COMPLETE" in os.environ:
        completion.teach(ramet)
    try:
        code = ramet(prog_name="ramet", standalone_mode=False) or Exit.OK
    except RametError as error:
        print(f"ramet: {plain(str(error))}", file=sys.stderr)
        code = error.exit
    except click.ClickException as error:
        if isinstance(error, click.NoSuchOption) and error.option_name == directory.FLAG:
            error = click.UsageError("-C goes first, as in `ramet -C DIR ps`.", error.ctx)
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = _INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise try to flush it again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = Exit.INCOMPLETE
    except OSError as error:
        print(f"ramet: {plain(str(error))}", file=sys.stderr)
        code = Exit.INCOMPLETE
    except (RuntimeError, MemoryError) as error:
        lack = lack_of(error)
        if lack is None:
            raise
        print(f"ramet: The machine is short of {lack.what}. {lack.cure}, then try again.", file=sys.stderr)
        code = Exit.INCOMPLETE
    gc.freeze()  # or Python would search all that is loaded for garbage before it exits
    sys.exit(code)
