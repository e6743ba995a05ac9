"""Taking saved work through the gates and the queue."""

from trio.to_thread import run_sync

from ramet.supervisor.git.command import GitError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Attempt
from ramet.supervisor.log.states import State
from ramet.supervisor.merge.gates import GATES
from ramet.supervisor.merge.verdict import Refusal
from ramet.supervisor.scheduling.services import Services


async def land(services: Services, attempt: Attempt) -> None:
    """Takes the attempt from `merging` to a final state."""
    try:
        refusal = await _try_to_land(services, attempt)
    except GitError as error:
        refusal = Refusal(State.FAILED, str(error))
    if refusal:
        services.journal.append(e.AttemptMoved(attempt.number, refusal.state, refusal.reason))


async def _try_to_land(services: Services, attempt: Attempt) -> Refusal | None:
    if not attempt.commit or not await run_sync(services.site.repo.changed_files, attempt.start, attempt.commit):
        services.journal.append(e.AttemptMoved(attempt.number, State.UNCHANGED))
        return None
    for gate in GATES:
        if refusal := await gate(services, attempt):
            return refusal
    return await services.queues[attempt.task.line].submit(attempt)
