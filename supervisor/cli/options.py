"""Options that several commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    pass

F = TypeVar("F", bound=Callable[..., object])

json_option = click.option("--json", "as_json", is_flag=True, envvar="RAMET_JSON", help="Print JSON.")
session_option = click.option(
    "--session", metavar="ID", help="A session id, or the start of one. Default: this repository's latest."
)
sandbox_option = click.option(
    "--no-sandbox/--sandbox", default=None, help="Confine nothing. Only for a container that is itself the sandbox."
)
trust_option = click.option(
    "--trust-repo", is_flag=True, default=None, help="Take the repository's settings as trusted, as in CI."
)
skill_option = click.option("--skill", "skills", metavar="NAME", multiple=True, help="Give the agents this skill.")
attempt_option = click.option("--attempt", metavar="N", type=click.IntRange(1), help="Which attempt of a race.")


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


agent_option = click.option(
    "--agent", metavar="NAME", help="claude, codex, gemini, opencode, or one from the settings. Default: built in."
)


def model_options(command: F) -> F:
    return _together(
        click.option("--model", metavar="NAME", help="anthropic/NAME, openai/NAME, or any name with --base-url."),
        click.option("--base-url", metavar="URL", help="A Chat Completions server. Its key, if any, is RAMET_API_KEY."),
    )(command)


def limit_options(command: F) -> F:
    """Values are passed on as text, so that flags, variables and files are checked by the same code."""
    return _together(
        click.option("--jobs", "-j", metavar="N", help="How many children work at once. Default: 16."),
        click.option(
            "--timeout", metavar="DURATION", help="Working time allowed to each task, such as 10m. Default: 2h."
        ),
        click.option(
            "--review/--no-review", default=None, help="Hold each child's work for `ramet merge` or `discard`."
        ),
        click.option("--apply/--no-apply", default=None, help="If everything succeeds, run `ramet apply`."),
        click.option("--limit", metavar="N", help="Run N tasks, project the cost of the rest, and pause."),
        click.option("--max-cost", metavar="USD", help="Pause when the session has cost this much. Default: 100."),
        click.option("--max-tokens", metavar="N", help="The same for its tokens. Default: 500,000,000."),
        click.option("--max-calls", metavar="N", help="The same for its model calls. Default: 50,000."),
        click.option("--max-time", metavar="DURATION", help="The same for its working time. Default: 24h."),
        click.option("--max-task-cost", metavar="USD", help="Pause a task that has cost this much. Default: 25."),
        click.option("--max-task-tokens", metavar="N", help="The same for its tokens. Default: 50,000,000."),
        click.option("--max-steps", metavar="N", help="Model calls allowed to each attempt. Default: 250."),
        click.option(
            "--observers", metavar="on|off", help="The scout and the reviewer. Default: on if there is a lead."
        ),
        click.option("--approvals", metavar="MODE", help="What agents must ask for: on-request, strict or never."),
        click.option(
            "--wait-for-approval/--no-wait-for-approval",
            default=None,
            help="Wait for `ramet approve` instead of denying at once.",
        ),
        click.option("--cluster", metavar="ADDRESS", help="Place children and checks on this Ray cluster."),
        click.option("--results", metavar="FILE", help="Write a line of JSON for each task as it ends."),
        click.option("--junit", metavar="FILE", help="Write a JUnit report."),
        click.option(
            "--checkpoint", metavar="DIR", help="Keep a copy there, for `ramet resume --from` in another clone."
        ),
        sandbox_option,
        model_options,
    )(command)


def setting_options(command: F) -> F:
    return _together(
        click.option("--check", metavar="CMD", help="Must pass on the merged result before the branch moves."),
        click.option("--branch", metavar="NAME", help="A new branch for the result. Default: ramet/<session>."),
        click.option("--base", metavar="REV", help="The commit to start from. Default: HEAD."),
        click.option("--dirty/--no-dirty", default=None, help="Start from uncommitted changes too."),
        click.option("--worktrees", metavar="MODE", help="How worktrees are filled: auto, checkout or overlay."),
        agent_option,
        limit_options,
        trust_option,
    )(command)
