"""`/pr` and `/push`. Preparing and pushing each have a process of their own, which closing the terminal cannot end."""

from dataclasses import replace
from functools import partial

from rich.text import Text

from ramet.supervisor.client import outcomes, proposing
from ramet.supervisor.client.pr_options import PR_OPTIONS, read_options
from ramet.supervisor.errors import BadInput
from ramet.supervisor.publish import edits
from ramet.supervisor.publish.proposals import Prepared, Proposal, PullRequestOptions
from ramet.supervisor.text import listing, plain
from ramet.supervisor.ui.commands.arguments import parse_options
from ramet.supervisor.ui.commands.context import Context
from ramet.supervisor.ui.dialogs import Confirm, Page
from ramet.supervisor.ui.proposal_dialog import ProposalDialog


def push(context: Context, rest: str) -> None:
    """Push the result, after asking."""
    _Sending(context, replace(_options(rest), push_only=True)).start()


def pull_request(context: Context, rest: str) -> None:
    """Show the pull request and let the user edit it. Then push the result and open it."""
    _Sending(context, _options(rest)).start()


def _options(rest: str) -> PullRequestOptions:
    values = parse_options(rest, PR_OPTIONS)
    if values["body_file"] == "-":
        raise BadInput("There is no standard input here. Name a file, or edit the body when it is shown.")
    return read_options(**values)


class _Sending:
    """One `/pr` or `/push`, from preparing through the user's answers to pushing."""

    def __init__(self, context: Context, options: PullRequestOptions) -> None:
        self._context = context
        self._options = options
        self._folder = context.link.require_folder()
        self._remarks: list[str] = []

    def start(self) -> None:
        self._context.background.at_once("Preparing", self._prepare)

    def _prepare(self) -> str | None:
        prepared = proposing.prepare_in_subprocess(self._folder, self._options, self._remarks.append)
        if not prepared.proposals:
            return self._publish(prepared)
        self._context.app.call_later(self._show, prepared)
        return None

    def _show(self, prepared: Prepared) -> None:
        app = self._context.app
        if self._options.dry_run:
            text = "\n\n".join([*self._remarks, outcomes.show_proposals(prepared.proposals)])
            app.push_screen(Page("Dry run: nothing is pushed", Text(plain(text))))
        elif any(proposal.title for proposal in prepared.proposals):
            self._ask_about_next(prepared, ())
        else:
            branches = listing([proposal.branch for proposal in prepared.proposals])
            explanation = "\n".join([*self._remarks, f"This sends {branches}. {prepared.destination}"])
            question = Confirm("Push", explanation, keep="Not now", go_ahead="Push")
            app.push_screen(question, partial(self._answered, prepared))

    def _answered(self, prepared: Prepared, agreed: bool | None) -> None:
        if agreed:
            self._send(prepared)

    def _ask_about_next(self, prepared: Prepared, accepted: tuple[Proposal, ...]) -> None:
        """Show the first proposal that is not yet accepted. Once all are, send them."""
        if len(accepted) == len(prepared.proposals):
            self._send(replace(prepared, proposals=accepted))
            return

        def answered(proposal: Proposal | None) -> None:
            if proposal:
                self._ask_about_next(prepared, (*accepted, proposal))

        proposal = prepared.proposals[len(accepted)]
        if not proposal.title:
            answered(proposal)  # its pull request is open
            return
        explanation = "\n".join([*self._remarks, prepared.destination])
        dialog = ProposalDialog(proposal, explanation, save=partial(edits.save_edit, self._folder))
        self._context.app.push_screen(dialog, answered)

    def _send(self, prepared: Prepared) -> None:
        self._context.background.at_once("Pushing", partial(self._publish, prepared))

    def _publish(self, prepared: Prepared) -> str:
        tell = partial(self._context.app.call_later, self._context.view.tell)
        published = proposing.publish_in_subprocess(self._folder, self._options, prepared, tell)
        urls = [proposal.url for proposal in published.pull_requests if proposal.url]
        return "\n".join([*outcomes.describe_push(self._folder.read(), published), *urls])
