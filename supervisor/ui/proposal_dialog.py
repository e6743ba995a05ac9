"""The screen on which a pull request is read and edited before anything is pushed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input, Static, TextArea

from ramet.supervisor.errors import BadInput
from ramet.supervisor.publish import edits
from ramet.supervisor.publish.proposals import Proposal
from ramet.supervisor.text import plain
from ramet.supervisor.ui.dialogs import Dialog


class ProposalDialog(Dialog[Proposal]):
    """A dialog whose result is the proposal as it is to be sent. `save` is given each edit, however it is left."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "send"), Binding("tab", "app.focus_next")]

    def __init__(self, proposal: Proposal, explanation: str, *, save: Callable[[Proposal], object]) -> None:
        super().__init__(f"Pull request for {proposal.branch}")
        self._proposal = proposal
        self._save = save
        self._explanation = Static(Text(plain(explanation)), classes="explanation")
        self._title = Input(plain(proposal.title), select_on_focus=False)
        self._body = TextArea(plain(proposal.body))
        self._shown = (self._title.value, self._body.text)

    def body(self) -> Sequence[Widget]:
        return [self._explanation, self._title, self._body]

    def keys(self) -> Sequence[tuple[str, str]]:
        return [("Ctrl-S", "send"), ("Tab", "title or body")]

    def on_input_changed(self) -> None:
        self._take_edit()

    def on_text_area_changed(self) -> None:
        self._take_edit()

    def on_input_submitted(self) -> None:
        self._body.focus()

    def action_send(self) -> None:
        try:
            self._take_edit()
            edits.require_acceptable(self._proposal)
        except BadInput as error:
            self._explanation.update(Text(str(error), "red"))
        else:
            self.dismiss(self._proposal)

    def _take_edit(self) -> None:
        title, body = self._title.value, self._body.text
        if (title, body) == self._shown:
            return
        self._shown = (title, body)
        self._proposal = replace(self._proposal, title=title.strip(), body=body)
        # In the saved text, the body's first line would pass for a title that is missing.
        if self._proposal.title:
            self._save(self._proposal)
