"""`resume --check`: putting the saved work back in the queue, to be judged by the corrected check.

The record of the resume says that this is due, and one more record does all of it. A supervisor that dies between the
two leaves it to the next, so a kill can never leave only some of the work requeued.
"""

from collections.abc import Callable
from functools import cache, partial

import trio
from msgspec.structs import replace
from trio.to_thread import run_sync

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge import rewinding
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.scheduling import requeuing
from ramet.supervisor.text import listing, one_line, tail
from ramet.supervisor.worktrees.patience import patiently


class Recheck:
    """Runs after recovery and before any task goes on. `free_number` returns a number for a new attempt."""

    def __init__(
        self, journal: Journal, repo: Repository, baselines: Baselines, free_number: Callable[[], int]
    ) -> None:
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._baselines = baselines
        self._free_number = free_number

    async def requeue_if_due(self) -> RametError | None:
        """Take back the merged work if the check fails on it, and requeue that and the work that was refused.

        If the session has gone back to its old check, return the error with which it ends once the queue is done.
        """
        state = self._state
        if not state.recheck_due:
            return None
        if state.start.in_place:
            # There is no saved work. The folder is checked when the session ends.
            await self._journal.record(e.WorkRequeued())
            return None
        tip = None
        taken_back: list[Attempt] = []
        if state.settings.pr_each:
            taken_back = self._published()
        elif await self._fails_on_merged_work():
            if await self._fails_unexplained(state.foundation):
                return await self._leave_verdicts(state.foundation)
            tip, taken_back = await self._rewind()
            if await self._fails_unexplained(tip):
                # The fault is in work that must stay, and whatever went on top of that would be merged unjudged.
                await self._journal.record(e.WorkRequeued())
                return None
        elif not state.merged_anything and await self._fails_unexplained(state.start.base):
            return await self._leave_verdicts(state.start.base)
        plan = partial(
            requeuing.plan,
            state,
            tip=tip,
            taken_back=taken_back,
            history=cache(partial(rewinding.history, self._repo, state)),
            first_number=self._free_number(),
        )
        event = await run_sync(plan)
        if state.settings.pr_each and await self._can_judge_none(event):
            return await self._leave_verdicts(state.start.base)
        await self._carry_out(event)
        return None

    async def _fails_unexplained(self, commit: str) -> bool:
        standing = await self._baselines.assess(self._state.settings.check or "", commit)
        return standing.is_unexplained

    async def _can_judge_none(self, event: e.WorkRequeued) -> bool:
        """Return whether the check fails, in a way that no test explains, on each task's work and on the base."""
        work = [self._state.attempts[new.original].tip for new in event.attempts]
        for commit in (*work, self._state.start.base):
            if not await self._fails_unexplained(commit):
                return False
        return True

    async def _leave_verdicts(self, base: str) -> RametError | None:
        """Requeue nothing, since the check cannot judge. Go back to the old check, unless that could not either."""
        state = self._state
        check = state.settings.check or ""
        before = state.before_recheck
        standing = await self._baselines.assess(check, base)
        self._journal.append(
            e.Noticed(
                f"`{one_line(check, 200)}` fails on {base[:12]}, before any task's work, and no test explains that. "
                f"It can judge nothing, so every verdict stays as it was.\n{tail(standing.output)}"
            )
        )
        if before:
            self._journal.append(e.SettingsChanged(replace(state.settings, check=before.check)))
        await self._journal.record(e.WorkRequeued())
        if before is None:
            return None
        return RametError(
            "the new check fails on the base, so nothing was judged, and the session keeps its old check and its "
            f"verdicts. Try a check with `ramet doctor --session {state.id} --check CMD`"
        )

    def _published(self) -> list[Attempt]:
        """Return the work that has pull requests. Each was checked alone, and is checked alone again."""
        tasks = [task for task in self._state.tasks.values() if task.line == e.ROOT]
        takeable = [task for task in tasks if requeuing.can_be_taken_back(task)]
        return [attempt for task in takeable for attempt in task.attempts if attempt.landed]

    async def _fails_on_merged_work(self) -> bool:
        """Return whether the check fails on the root line for more than the tests that fail on the base too."""
        check = self._state.settings.check
        if not check or not self._state.merged_anything:
            return False
        tip = await self._baselines.assess(check, self._state.lines[e.ROOT].tip)
        if not tip.known_failures:
            return tip.is_unexplained
        base = await self._baselines.assess(check, self._state.start.base)
        return not set(tip.known_failures) <= set(base.known_failures)

    async def _rewind(self) -> tuple[str, list[Attempt]]:
        """Return where the root line goes and the attempts that it loses, and tell the user what must stay."""
        landed = [task for task in self._state.tasks.values() if task.last_landed and task.line == e.ROOT]
        staying = [task for task in landed if not requeuing.can_be_taken_back(task)]
        rewind = await run_sync(rewinding.plan_rewind, self._repo, self._state, set(staying))
        if rewind.kept:
            self._journal.append(e.Noticed(_why_kept(rewind.kept, staying)))
        return rewind.tip, rewind.taken_back

    async def _carry_out(self, event: e.WorkRequeued) -> None:
        """Give the new attempts their refs, log the record, and then move the line's ref, as recovery expects."""
        state = self._state
        refs = {state.ref_of_attempt(new.attempt): state.attempts[new.original].tip for new in event.attempts}
        with trio.CancelScope(shield=True):
            if refs:
                await patiently(run_sync, self._repo.set_refs, refs)
            await self._journal.record(event)
            if event.tip:
                await patiently(run_sync, self._repo.set_refs, {state.line_ref(e.ROOT): event.tip})


def _why_kept(kept: list[Attempt], staying: list[Task]) -> str:
    names = listing(list(dict.fromkeys(attempt.task.id for attempt in kept)))
    opening = f"The work of {names} stays merged and is not judged again"
    if staying:
        return (
            f"{opening}, because the follow-up of {listing([task.id for task in staying])} is unfinished or has "
            "failed. Finish, cancel or discard that, and then give the check to `ramet resume --check` again."
        )
    return (
        f"{opening}, because you have applied it, pushed it or committed on top of it, or have dropped work that it "
        "was built on. If the check fails on it, commit a fix and run `ramet sync`, or take it out with `ramet drop`."
    )
