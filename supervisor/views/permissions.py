"""Approvals, denials and flagged work, for people and as JSON."""

from typing import Any

from ramet.supervisor.approvals.wording import blocked, refusal
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Approval, Task
from ramet.supervisor.text import in_margin, listing, plain

# What the user could do instead, by who or what denied the call.
_REMEDIES = {
    "headless run": "--wait-for-approval would wait for `ramet approve`.",
    "approvals = never": "--approvals on-request --wait-for-approval would ask you.",
}


def row(approval: Approval) -> dict[str, Any]:
    """Return an approval as JSON."""
    return {
        "approval": approval.number,
        "id": approval.attempt.task.id,
        "line": approval.asked.line,
        "stages": [{"stage": question.subject, "why": question.why} for question in approval.asked.questions],
    }


def describe(session: Session, approval: Approval) -> str:
    """Describe an approval with all of its command line, since what is not shown cannot be approved."""
    lines = [
        f"Approval {approval.number}: {plain(approval.attempt.task.id)} asks for",
        in_margin(approval.asked.line),
        "  In question:",
    ]
    for question in approval.asked.questions:
        lines.append(in_margin(question.subject))
        lines.append(f"    {plain(question.why)}")
    arguments = f"--session {session.id} {approval.number}"
    always = "" if approval.asked.plan else " [--always]"
    lines.append(f"  ramet approve {arguments}{always}    or    ramet deny {arguments} [--reason TEXT]")
    return "\n".join(lines)


def denied_call(approval: Approval) -> str:
    """Say why a tool call was denied, and what would have let the user decide."""
    assert approval.decided
    remedy = _REMEDIES.get(approval.decided.by, "")
    return f"{refusal(approval)} {remedy}".rstrip()


def denied_access(event: e.AccessDenied) -> str:
    """Say what the sandbox blocked, and which setting would allow it."""
    return blocked(event.what, event.setting)


def denied(task: Task) -> list[str]:
    """Describe each tool call and each access that the task was denied, once."""
    texts = []
    for approval in task.approvals:
        if approval.decided and not approval.decided.allowed and not approval.asked.plan:
            texts.append(denied_call(approval))
    texts += [denied_access(denial) for denial in task.denials]
    return list(dict.fromkeys(texts))


def flagged(task: Task) -> tuple[str, ...]:
    """Return the protected paths that the task's work changes, including work of its that landed earlier."""
    last = task.last_landed or task.attempt
    if last is None:
        return ()
    paths: set[str] = set()
    for attempt in last.chain:
        if attempt is last or attempt.landed:
            paths.update(attempt.flagged)
    return tuple(sorted(paths))


def flag_warning(paths: tuple[str, ...]) -> str:
    return f"Its work changes {listing(paths)}, which can act outside any sandbox. Read it before you apply or push."
