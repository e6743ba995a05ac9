"""The gate before a lead's work, while it has a goal: the check afresh, then the auditor."""

from trio.to_thread import run_sync

from ramet.supervisor.agents.observers.roles import verdict
from ramet.supervisor.errors import Unavailable
from ramet.supervisor.gates.reviewer import shown_diff
from ramet.supervisor.gates.weakened import weakened
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.history import repair_message
from ramet.supervisor.merge.markers import combine
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.text import clipped, one_line, tail

_TRIES = 2


async def goal_is_met(services: Services, attempt: Attempt) -> Refusal | None:
    state = services.journal.state
    if not (state.goal and state.goal_open and attempt.task.lead):
        return None
    if attempt.audit is None:
        await services.journal.record(await _audit(services, attempt, state.goal))
    assert attempt.audit
    if attempt.audit.met:
        # Other work may have landed while the auditor read.
        again = await services.checks.afresh(state.goal.check, await _result(services, attempt), attempt.number)
        summary = "the goal's check fails with the work that has landed since"
        return None if again.passed else Refusal(State.REJECTED, summary, again.output, Again.GOAL)
    hints = "".join(f"\n- {line}" for line in attempt.audit.weakened[:30])
    about_tests = f"\nThese changes to tests were called out:{hints}" if hints else ""
    return Refusal(State.REJECTED, f"the goal is not met: {attempt.audit.reason}{about_tests}", again=Again.GOAL)


async def _audit(services: Services, attempt: Attempt, goal: e.Goal) -> e.GoalAudited:
    state, repo = services.journal.state, services.workspaces.repo
    commit = await _result(services, attempt)
    hints = tuple(await run_sync(weakened, repo, state.foundation, commit, goal.check))
    checked = await services.checks.afresh(goal.check, commit, attempt.number)
    if not checked.passed:
        reason = f"its check, `{one_line(goal.check)}`, fails:\n{tail(checked.output, 100)}"
        return e.GoalAudited(attempt.number, commit, False, reason, hints)
    sections = [
        f"# The goal\n{goal.objective}",
        f"# Its check, which passed: {goal.check}\n{tail(checked.output, 30)}",
        "# Changes to tests that may weaken them\n" + ("\n".join(hints[:200]) or "None were found by pattern."),
        f"# The agent's report\n{clipped(attempt.result or '', 4000)}",
        await run_sync(shown_diff, repo, state.foundation, commit),
    ]
    met, answer = await _opinion(services, e.ObserverAsked(0, "auditor", attempt.number, commit, "\n\n".join(sections)))
    return e.GoalAudited(attempt.number, commit, met, f"the auditor says:\n{clipped(answer, 4000)}", hints)


async def _result(services: Services, attempt: Attempt) -> str:
    """Its work with all else that has landed. If those conflict, the queue sends it back, and it is audited again."""
    state = services.journal.state
    tip = services.queues.lines.tip(e.ROOT) or attempt.base
    merged = await run_sync(combine, services.workspaces.repo, attempt.tip, tip, repair_message(state, attempt))
    return attempt.tip if merged.conflicts else merged.commit


async def _opinion(services: Services, question: e.ObserverAsked) -> tuple[bool, str]:
    """Unlike the reviewer, the auditor cannot be done without."""
    asked = [one for one in services.journal.state.attempts[question.asker].consulted if one.task.observer == "auditor"]
    for tries_left in reversed(range(_TRIES + 1)):
        if asked and (met := verdict(asked[-1].answer or "", "PASS", "FAIL")) is not None:
            return met, asked[-1].answer or ""
        if tries_left:
            asked.append(await services.observers.consult(question))
    trouble = asked[-1].reason or "it gave no verdict"
    raise Unavailable(
        f"the goal's check passes, but the auditor failed: {trouble.rstrip('.')}. `ramet resume` asks it again."
    )
