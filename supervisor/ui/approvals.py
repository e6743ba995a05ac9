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
    asked, more = waiting[0].asked, f" (and {len(waiting) - 1} more)" * (len(waiting) > 1)
    what = "has a plan" if asked.plan else f"asks for: {one_line(asked.line, 300)}"
    question = asked.questions[0]
    lines = (
        Text.assemble((one_line(waiting[0].attempt.task.id, 40), "bold"), f" {what}"),
        Text.assemble(
            ("^O to answer", "bold magenta"),
            more,
            (f"  {one_line(f'{question.subject}: {question.why}', 300)}", "dim"),
        ),
    )
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    return Group(*lines)


class Answering(Dialog[ApprovalDecided]):
    """It shows all of the line, and answers that approval alone, whatever arrives meanwhile."""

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
        parts = (Padding(line, (0, 0, 1, 2)), Text("In question", "dim"), Padding(Group(*stages), (0, 0, 0, 2)))
        return [VerticalScroll(Static(Group(Text("Plan" if self._asked.plan else "Command", "dim"), *parts)))]

    def keys(self) -> Sequence[tuple[str, str]]:
        always = [] if self._asked.plan else [("a", "allow always")]
        return [
            ("y", "allow"),
            *always,
            ("n", "deny"),
            ("r", "send back" if self._asked.plan else "deny with a reason"),
        ]

    def action_allow(self, always: bool) -> None:
        if not (always and self._asked.plan):
            self.dismiss(ApprovalDecided(self._asked.approval, True, by_the_user(), always=always))

    def action_deny(self, reason: str | None = None) -> None:
        self.dismiss(ApprovalDecided(self._asked.approval, False, by_the_user(), reason))

    def action_explain(self) -> None:
        self.app.push_screen(
            Ask("Deny", "What should the agent be told?"), lambda reason: self.action_deny(reason) if reason else None
        )
