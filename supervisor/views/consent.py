"""Approvals, denials and flagged work, for people and as JSON."""

from typing import Any

from ramet.supervisor.approvals.wording import blocked, refusal
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Approval, Task
from ramet.supervisor.text import in_margin, listing, plain

_REMEDIES = {
    "headless run": "--wait-for-approval would wait for `ramet approve`.",
    "approvals = never": "--approvals on-request --wait-for-approval would ask you.",
}


def row(approval: Approval) -> dict[str, Any]:
    return {
        "approval": approval.number,
        "id": approval.attempt.task.id,
        "line": approval.asked.line,
        "stages": [{"stage": question.subject, "why": question.why} for question in approval.asked.questions],
    }


def describe(session: Session, approval: Approval) -> str:
    """All of the line, since what is not shown cannot be approved."""
    questions = [f"{in_margin(question.subject)}\n    {plain(question.why)}" for question in approval.asked.questions]
    which = f"--session {session.id} {approval.number}"
    return "\n".join(
        [
            f"Approval {approval.number}: {plain(approval.attempt.task.id)} asks for",
            in_margin(approval.asked.line),
            "  In question:",
            *questions,
            f"  ramet approve {which}{' [--always]' * (not approval.asked.plan)}    or    ramet deny {which} "
            "[--reason TEXT]",
        ]
    )


def denied_call(approval: Approval) -> str:
    assert approval.decided
    return f"{refusal(approval)} {_REMEDIES.get(approval.decided.by, '')}".rstrip()


def denied_access(event: e.AccessDenied) -> str:
    return blocked(event.what, event.setting)


def denied(task: Task) -> list[str]:
    calls = (
        denied_call(one) for one in task.approvals if one.decided and not one.decided.allowed and not one.asked.plan
    )
    return list(dict.fromkeys([*calls, *map(denied_access, task.denials)]))


def flagged(task: Task) -> tuple[str, ...]:
    attempt = task.last_landed or task.attempt
    return (
        tuple(sorted({path for one in attempt.chain if one is attempt or one.landed for path in one.flagged}))
        if attempt
        else ()
    )


def flag_warning(paths: tuple[str, ...]) -> str:
    return f"Its work changes {listing(paths)}, which can run outside any sandbox. Read it before you apply or push."
