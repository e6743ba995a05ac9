"""The gate before a lead's work while it has a goal: the goal's check is run afresh, and then the auditor reads."""

from trio.to_thread import run_sync

from ramet.supervisor.agents.observers.consulting import Observers
from ramet.supervisor.errors import Cause, Unavailable
from ramet.supervisor.gates.reviewer import shown_diff
from ramet.supervisor.gates.verdicts import NoVerdict, obtain_verdict
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.commit_messages import repair_message
from ramet.supervisor.merge.drivers import Drivers, Sides
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.text import clipped, one_line, tail


class GoalGate:
    """Sends a lead back to work until its goal passes the audit."""

    def __init__(
        self, journal: Journal, repo: Repository, checks: Checks, drivers: Drivers, observers: Observers
    ) -> None:
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._checks = checks
        self._drivers = drivers
        self._observers = observers

    async def __call__(self, attempt: Attempt) -> Refusal | None:
        goal = self._state.goal
        if not (goal and self._state.goal_open and attempt.task.lead):
            return None
        if attempt.audit is None:
            await self._journal.record(await self._audit(attempt, goal))
        assert attempt.audit
        if not attempt.audit.met:
            return Refusal(State.REJECTED, _why_not_met(attempt.audit), again=Again.GOAL, cause=Cause.CHECK)
        # Other work may have landed while the auditor read.
        result = await self._checks.run_for_attempt(goal.check, await self._with_landed_work(attempt), attempt.number)
        if result.passed:
            return None
        summary = "the goal's check fails with the work that has landed since"
        return Refusal(State.REJECTED, summary, result.output, Again.GOAL, cause=Cause.CHECK)

    async def _audit(self, attempt: Attempt, goal: e.Goal) -> e.GoalAudited:
        from ramet.supervisor.merge.weakened import find_weakened_tests

        commit = await self._with_landed_work(attempt)
        hints = tuple(await run_sync(find_weakened_tests, self._repo, self._state.foundation, commit, goal.check))
        checked = await self._checks.run_for_attempt(goal.check, commit, attempt.number)
        if not checked.passed:
            reason = f"its check, `{one_line(goal.check)}`, fails:\n{tail(checked.output, 100)}"
            return e.GoalAudited(attempt.number, commit, met=False, reason=reason, weakened=hints)
        sections = [
            f"# The goal\n{goal.objective}",
            f"# Its check, which passed: {goal.check}\n{tail(checked.output, 30)}",
            "# Changes to tests that may weaken them\n" + ("\n".join(hints[:200]) or "None were found by pattern."),
            f"# The agent's report\n{clipped(attempt.report or '', 4000)}",
            await run_sync(shown_diff, self._repo, self._state.foundation, commit),
        ]
        text = "\n\n".join(sections)
        question = e.ObserverAsked(attempt=0, observer="auditor", asker=attempt.number, commit=commit, text=text)
        try:
            verdict = await obtain_verdict(self._observers, attempt, question)
        except NoVerdict as error:
            trouble = str(error).rstrip(".")
            raise Unavailable(
                f"the goal's check passes, but the auditor failed: {trouble}. `ramet resume` asks it again.",
                cause=Cause.MODEL,
            ) from None
        reason = f"the auditor says:\n{verdict.reasons}" if verdict.reasons else "the auditor gave no reasons"
        return e.GoalAudited(attempt.number, commit, met=verdict.approved, reason=reason, weakened=hints)

    async def _with_landed_work(self, attempt: Attempt) -> str:
        """Return its work with all else that has landed. If they conflict, the queue sends it back for a new audit."""
        root = self._state.lines.get(e.ROOT)
        tip = root.tip if root else attempt.base
        message = repair_message(self._state, attempt)
        merged = await self._drivers.combine(attempt.tip, tip, Sides.of(attempt, tip), message)
        return attempt.tip if merged.conflicts else merged.commit


def _why_not_met(audit: e.GoalAudited) -> str:
    lines = [f"the goal is not met: {audit.reason}"]
    if audit.weakened:
        lines.append("These changes to tests were called out:")
        lines += [f"- {hint}" for hint in audit.weakened[:30]]
    return "\n".join(lines)
