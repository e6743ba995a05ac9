"""Taking saved work through the gates and the queue, and deciding whether refused work gets a repair."""

from ramet.supervisor.agents.requirements import can_work
from ramet.supervisor.gates.basic import GATES, has_changes
from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import REPAIRS, Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.services import Services

_CORRECTIONS = 2


async def land(services: Services, attempt: Attempt) -> None:
    """Takes the attempt out of `merging`."""
    try:
        refusal = await _try_to_land(services, attempt)
    except GitError as error:
        refusal = Refusal(State.FAILED, str(error))
    if refusal:
        again = refusal.again if _worth_repairing(services, attempt, refusal) else None
        services.journal.append(
            e.AttemptMoved(attempt.number, refusal.state, refusal.reason, None, again, refusal.conflicts)
        )


async def _try_to_land(services: Services, attempt: Attempt) -> Refusal | None:
    for gate in GATES:
        if refusal := await gate(services, attempt):
            return refusal
    # A sync matters for its history, even if it changes no file.
    if attempt.task.added.sync or await has_changes(services, attempt):
        if services.journal.state.settings.pr_each and attempt.line == e.ROOT:
            return await services.requests.offer(services, attempt)
        return await services.queues[attempt.line].submit(attempt)
    # In a shared folder, whatever it wrote is already part of the result.
    state = State.MERGED if services.workspaces.repo.in_place else State.UNCHANGED
    services.journal.append(e.AttemptMoved(attempt.number, state))
    return None


def _worth_repairing(services: Services, attempt: Attempt, refusal: Refusal) -> bool:
    state, spec = services.journal.state, attempt.task.spec
    if refusal.again in (Again.REVISE, Again.PLAN):
        return True
    if refusal.again is Again.GOAL:
        return attempt.spent(Again.GOAL) + 1 < state.settings.audits
    if refusal.again is Again.ANSWER:
        return not spec.command and attempt.spent(Again.ANSWER) < _CORRECTIONS
    if attempt.spent(*REPAIRS) >= state.settings.repairs:
        return False
    if spec.command:
        # It can only be run again, and on the same commit it would do the same.
        return refusal.again is Again.MERGE and state.lines[attempt.line].tip != attempt.base
    return can_work(state.settings, spec)  # a sync cannot, in a session that has no model
