"""Taking saved work through the gates, and handing it over to be merged."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.restacking import wait_for_work_below
from ramet.supervisor.scheduling.steps import move_after_refusal, worth_repairing
from ramet.supervisor.settings.schema import Settings, TaskSpec

# A gate looks at one attempt's work alone, and returns None to let it pass.
Gate = Callable[[Attempt], Awaitable[Refusal | None]]
# Delivery returns None once the attempt is `merged`. It is the merge queue, or a pull request under `--pr-each`.
Deliver = Callable[[Attempt], Awaitable[Refusal | None]]


async def has_changes(repo: Repository, attempt: Attempt) -> bool:
    """Return whether the attempt's saved work differs from its base in any file."""
    if attempt.tip == attempt.base:
        return False
    return bool(await run_sync(repo.changed_files, attempt.base, attempt.tip))


class Landing:
    """Decides what becomes of each attempt that has finished its work."""

    def __init__(
        self,
        journal: Journal,
        repo: Repository,
        gates: Sequence[Gate],
        deliver: Deliver,
        can_work: Callable[[Settings, TaskSpec], bool],
    ) -> None:
        self._journal = journal
        self._repo = repo
        self._gates = gates
        self._deliver = deliver
        self._can_work = can_work

    async def land(self, attempt: Attempt) -> None:
        """Take the attempt out of `merging`. It stays there only if this raises."""
        refusal = await self._pass_gates(attempt) or await self._merge(attempt)
        if refusal:
            has_agent = self._has_agent(attempt)
            whole_output = await self._whole_output(refusal) if has_agent else None
            move = move_after_refusal(self._journal.state, attempt, refusal, has_agent=has_agent)
            self._journal.append(replace(move, whole_output=whole_output))

    async def _whole_output(self, refusal: Refusal) -> str | None:
        """Return the hash of a blob with the output behind a refusal, unless its reason has all of that."""
        if refusal.check and refusal.check.whole_output:
            return refusal.check.whole_output
        output = refusal.unquoted_output
        return await self._journal.store_output(output) if output else None

    def can_be_repaired(self, attempt: Attempt) -> bool:
        """Return whether another attempt would follow this one if its work conflicted."""
        conflict = Refusal(State.CONFLICT, "", again=Again.MERGE)
        return worth_repairing(self._journal.state, attempt, conflict, has_agent=self._has_agent(attempt))

    def _has_agent(self, attempt: Attempt) -> bool:
        # A sync has no agent in a session that has no model.
        return self._can_work(self._journal.state.settings, attempt.task.spec)

    async def _pass_gates(self, attempt: Attempt) -> Refusal | None:
        for gate in self._gates:
            if refusal := await gate(attempt):
                # The fault may lie in unlanded work that it builds on, and nobody should review such a mixture.
                return await wait_for_work_below(self._journal, attempt) or refusal
        return None

    async def _merge(self, attempt: Attempt) -> Refusal | None:
        # A sync matters for its history even if it changes no file, and a tended pull request is owed an answer.
        if attempt.task.added.sync or attempt.tending or await has_changes(self._repo, attempt):
            return await self._deliver(attempt)
        # It may have found nothing to do only because of the work below it.
        if refusal := await wait_for_work_below(self._journal, attempt):
            return refusal
        # In a shared folder, whatever it wrote is already part of the result.
        state = State.MERGED if self._repo.in_place else State.UNCHANGED
        self._journal.append(e.AttemptMoved(attempt.number, state))
        return None
