"""The tools with which an agent ends its work and says how it went, so that this is never read out of its prose."""

from typing import Annotated, Any, Self

from msgspec import Meta

from ramet.supervisor.agents.tools.context import ToolContext
from ramet.supervisor.agents.tools.definition import Arguments, Repeat, Result, RunsIn, Tool, Writes
from ramet.supervisor.log import events as e
from ramet.supervisor.text import clipped, encodable


class GiveUp(Arguments, frozen=True):
    """End your task as failed, because you cannot do it. What you wrote is saved for the user, but not merged.

    Use this when something that you cannot get round blocks the objective, such as missing access, a missing
    dependency or a contradiction in the objective. Do not use it if there turned out to be nothing to change.
    Your children are cancelled.
    """

    name = "give_up"
    reason: Annotated[str, Meta(description="What blocks you, what you tried, and what would let the job be done.")]

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Take any arguments. If the call were refused, the agent would give up in prose, which passes for success."""
        return cls("\n".join(str(value) for value in values.values() if value) or "It gave no reason.")


async def _give_up(context: ToolContext, give_up: GiveUp) -> Result:
    attempt = context.run.attempt
    if not attempt.concluded:
        await context.run.journal.record(e.AgentGaveUp(attempt.number, clipped(encodable(give_up.reason))))
    return Result("Your task has ended as failed.")


GIVE_UP = Tool(
    arguments=GiveUp,
    offered=lambda context: not context.run.attempt.task.observer,
    runs_in=RunsIn.SUPERVISOR,
    writes=Writes.NEVER,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_give_up,
)


class Verdict(Arguments, frozen=True):
    """Give your decision, which ends your work. Nothing that you write outside this call counts as one."""

    name = "verdict"
    approve: Annotated[bool, Meta(description="True if the work may be merged as it is, and false to send it back.")]
    reasons: Annotated[
        str, Meta(description="What must be mended. If you approve: what the user should still know, or nothing.")
    ]


async def _give_verdict(context: ToolContext, verdict: Verdict) -> Result:
    attempt = context.run.attempt
    if not attempt.concluded:
        reasons = clipped(encodable(verdict.reasons), 4000)
        await context.run.journal.record(e.VerdictGiven(attempt.number, verdict.approve, reasons))
    return Result("Your verdict is recorded.")


VERDICT = Tool(
    arguments=Verdict,
    offered=lambda context: context.run.attempt.task.observer in ("reviewer", "auditor"),
    runs_in=RunsIn.SUPERVISOR,
    writes=Writes.NEVER,
    repeat=Repeat.SAFE,
    approval=None,
    handler=_give_verdict,
)
