"""Commands by which the user answers an agent's calls."""

import click

from ramet.supervisor.cli.lookups import chosen_session, repository_of
from ramet.supervisor.cli.options import json_option, session_option
from ramet.supervisor.cli.printing import print_aside, print_json
from ramet.supervisor.errors import BadInput
from ramet.supervisor.text import plain


@click.command()
@session_option
@json_option
def approvals(session: str | None, as_json: bool) -> None:
    """List the calls that wait for your approval."""
    from ramet.supervisor.views import permissions

    state = chosen_session(session).read()
    if as_json:
        print_json({"session": state.id, "approvals": [permissions.row(one) for one in state.waiting_approvals]})
    elif state.waiting_approvals:
        print("\n\n".join(permissions.describe(state, approval) for approval in state.waiting_approvals))
    else:
        print_aside("No approval is waiting.")


@click.command()
@click.argument("name", metavar="[NUMBER|ID]", required=False)
@click.option("--always", is_flag=True, help="Also allow the same thing from now on, in this repository.")
@click.option("--prefix", metavar="WORDS", help="Always allow every command that starts with these words.")
@session_option
@json_option
def approve(name: str | None, always: bool, prefix: str | None, session: str | None, as_json: bool) -> None:
    """Allow a waiting call, given its number or its task's id. If only one waits, neither is needed."""
    from ramet.supervisor.settings.access import check_rule

    if prefix:
        try:
            check_rule(prefix)
        except ValueError as error:
            raise BadInput(f"--prefix: {error}") from None
    _answer(name, session, as_json, allowed=True, always=always or bool(prefix), prefix=prefix)


@click.command()
@click.argument("name", metavar="[NUMBER|ID]", required=False)
@click.option("--reason", metavar="TEXT", help="What the agent is told.")
@session_option
@json_option
def deny(name: str | None, reason: str | None, session: str | None, as_json: bool) -> None:
    """Refuse a waiting call, given its number or its task's id. The agent goes on without it."""
    _answer(name, session, as_json, allowed=False, reason=reason)


def _answer(
    name: str | None,
    session: str | None,
    as_json: bool,
    *,
    allowed: bool,
    reason: str | None = None,
    always: bool = False,
    prefix: str | None = None,
) -> None:
    """Answer the approval that `name` stands for, and print what the answer settled."""
    from ramet.supervisor.approvals import answers
    from ramet.supervisor.approvals.wording import in_question
    from ramet.supervisor.client.decisions import give_answer
    from ramet.supervisor.log.events import ApprovalDecided

    folder = chosen_session(session)
    repo = repository_of(folder)
    approval = answers.find(folder.read(), name)
    decided = ApprovalDecided(
        approval=approval.number, allowed=allowed, by=answers.by_the_user(), reason=reason, always=always, prefix=prefix
    )
    numbers = give_answer(repo, folder, approval, decided)
    if as_json:
        print_json({"session": folder.id, "allowed": allowed, "approvals": numbers})
        return
    verdict = "Approved" if allowed else "Denied"
    others = f", and {len(numbers) - 1} more that waited on the same" if len(numbers) > 1 else ""
    print(plain(f"{verdict} for {approval.attempt.task.id}: {in_question(approval)}{others}"))
    if not folder.is_live():
        print_aside(f"Next: ramet resume --session {folder.id}")
