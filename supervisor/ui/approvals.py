"""Waiting approvals: a banner that takes no key, and the screen on which the user answers one."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import Group
from rich.padding import Padding
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from ramet.supervisor.approvals.answers import by_the_user
from ramet.supervisor.log.events import ApprovalDecided
from ramet.supervisor.log.task import Approval
from ramet.supervisor.text import one_line, plain
from ramet.supervisor.ui.dialogs import Ask, Dialog


def banner(waiting: Sequence[Approval]) -> Group:
    """Return the two lines that tell of the first waiting approval."""
    first = waiting[0]
    question = first.asked.questions[0]
    what = "has a plan" if first.asked.plan else f"asks for: {one_line(first.asked.line, 300)}"
    more = f" (and {len(waiting) - 1} more)" if len(waiting) > 1 else ""
    why = one_line(f"{question.subject}: {question.why}", 300)
    return Group(
        Text.assemble((one_line(first.attempt.task.id, 40), "bold"), f" {what}", no_wrap=True, overflow="ellipsis"),
        Text.assemble(("^O to answer", "bold magenta"), more, (f"  {why}", "dim"), no_wrap=True, overflow="ellipsis"),
    )


class ApprovalDialog(Dialog[ApprovalDecided]):
    """A dialog that shows all of one approval's command, and answers that one alone, whatever arrives meanwhile."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "allow(False)"),
        Binding("a", "allow(True)"),
        Binding("n", "deny"),
        Binding("r", "explain"),
    ]

    def __init__(self, approval: Approval) -> None:
        super().__init__(f"Approval {approval.number}: {one_line(approval.attempt.task.id, 50)} asks")
        self._asked = approval.asked

    def body(self) -> Sequence[Widget]:
        line = Text(plain(self._asked.line))
        stages = []
        for question in self._asked.questions:
            line.highlight_words([plain(question.subject)], "bold underline")
            stages += [Text(plain(question.subject), "bold magenta"), Text(plain(question.why))]
        content = Group(
            Text("Plan" if self._asked.plan else "Command", "dim"),
            Padding(line, (0, 0, 1, 2)),
            Text("In question", "dim"),
            Padding(Group(*stages), (0, 0, 0, 2)),
        )
        return [VerticalScroll(Static(content))]

    def keys(self) -> Sequence[tuple[str, str]]:
        if self._asked.plan:
            return [("y", "allow"), ("n", "deny"), ("r", "send back")]
        return [("y", "allow"), ("a", "allow always"), ("n", "deny"), ("r", "deny with a reason")]

    def action_allow(self, always: bool) -> None:
        if not (always and self._asked.plan):
            self.dismiss(ApprovalDecided(self._asked.approval, allowed=True, by=by_the_user(), always=always))

    def action_deny(self, reason: str | None = None) -> None:
        self.dismiss(ApprovalDecided(self._asked.approval, allowed=False, by=by_the_user(), reason=reason))

    def action_explain(self) -> None:
        def answered(reason: str | None) -> None:
            if reason:
                self.action_deny(reason)

        self.app.push_screen(Ask("Deny", "What should the agent be told?"), answered)
