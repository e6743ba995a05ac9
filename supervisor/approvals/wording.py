"""Saying what was asked, and why it was refused."""

from ramet.supervisor.log.task import Approval
from ramet.supervisor.text import one_line

# The keys are values of `ApprovalDecided.by`.
_HOW_REFUSED = {
    "rule": "is forbidden",
    "headless run": "needs approval, and nobody is attached to give it",
    "approvals = never": "needs approval, and this session asks for none",
    "interrupting message": "was waiting for approval when a message arrived",
}


def in_question(approval: Approval) -> str:
    """Return what the approval is about, with the reason for each question."""
    if approval.asked.plan:
        return "its plan"
    return "; ".join(f"`{one_line(one.subject, 200)}` ({one.why})" for one in approval.asked.questions[:5])


def refusal(approval: Approval) -> str:
    """Return a sentence that says what was refused, and by whom."""
    assert approval.decided
    how = _HOW_REFUSED.get(approval.decided.by, "was denied by the user")
    if approval.decided.reason:
        return f"{in_question(approval)} {how}: {approval.decided.reason}"
    return f"{in_question(approval)} {how}."


def blocked(what: str, setting: str) -> str:
    """Return a notice of what the sandbox stopped, with the setting that would grant it."""
    return f"The sandbox blocked {what}. This setting would allow it: {setting}"
