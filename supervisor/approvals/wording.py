"""Saying what was asked, and why it was refused."""

from ramet.supervisor.log.task import Approval
from ramet.supervisor.text import one_line


def in_question(approval: Approval) -> str:
    if approval.asked.plan:
        return "its plan"
    return "; ".join(f"`{one_line(one.subject, 200)}` ({one.why})" for one in approval.asked.questions[:5])


def refusal(approval: Approval) -> str:
    assert approval.decided
    by, reason = approval.decided.by, approval.decided.reason
    how = {
        "rule": "is forbidden",
        "headless run": "needs approval, and nobody is attached to give it",
        "approvals = never": "needs approval, and this session asks for none",
        "interrupting message": "was waiting for approval when a message arrived",
    }.get(by, "was denied by the user")
    return f"{in_question(approval)} {how}" + (f": {reason}" if reason else ".")


def blocked(what: str, setting: str) -> str:
    return f"The sandbox blocked {what}. This setting would allow it: {setting}"
