"""The gates that need no model."""

from trio.to_thread import run_sync

from ramet.supervisor.errors import Cause
from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.git.filters import drivers, unfiltered
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import REPAIRS, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.own_history import new_markers_in_work, own_changes
from ramet.supervisor.merge.protected import protected_paths
from ramet.supervisor.merge.refusal import Refusal, for_failed_check
from ramet.supervisor.scheduling.landing import has_changes
from ramet.supervisor.taskfiles.answers import mismatch
from ramet.supervisor.text import listing, one_line


class BasicGates:
    """Each public method is one gate."""

    def __init__(self, journal: Journal, repo: Repository, checks: Checks, hooks: Hooks) -> None:
        self._journal = journal
        self._state = journal.state
        self._repo = repo
        self._checks = checks
        self._hooks = hooks

    async def merge_not_aborted(self, attempt: Attempt) -> Refusal | None:
        """Refuse a repair that has left its merge. Its files then lack the work that it was to be merged with."""
        if not attempt.own_side or await run_sync(self._repo.is_ancestor, attempt.base, attempt.tip):
            return None
        return Refusal(
            State.CONFLICT,
            "the merge with the others' work was aborted or reset before it was finished",
            again=Again.MERGE,
            conflicts=attempt.previous.conflicts if attempt.previous else (),
            cause=Cause.CONFLICT,
        )

    async def answer_fits(self, attempt: Attempt) -> Refusal | None:
        """Refuse an answer that does not fit the task's `output_schema`."""
        schema = attempt.task.spec.output_schema
        if schema is None:
            return None
        fault = await run_sync(mismatch, attempt.result or "", schema, abandon_on_cancel=True)
        if not fault:
            return None
        return Refusal(
            State.FAILED, f"its answer does not fit its output_schema: {fault}", again=Again.ANSWER, cause=Cause.CHECK
        )

    async def changes_something(self, attempt: Attempt) -> Refusal | None:
        """Refuse work that changes nothing, if `must_change` applies or if a repair has taken everything back."""
        task = attempt.task
        refused = _work_under_repair(attempt)
        if not (refused or self._must_change(task)) or await has_changes(self._repo, attempt):
            return None
        if refused and (refused.lost or await has_changes(self._repo, refused)):
            return Refusal(State.FAILED, "it took back all of the task's changes", cause=Cause.MODEL)
        if self._must_change(task):
            cause = Cause.COMMAND if task.spec.command else Cause.MODEL
            reason = "it changed nothing, and must_change is set"
            if attempt.ignored:
                reason += f". It wrote only files that git ignores: {listing(attempt.ignored)}"
            return Refusal(State.FAILED, reason, cause=cause)
        return None

    async def no_new_markers(self, attempt: Attempt) -> Refusal | None:
        """Refuse work that leaves conflict markers."""
        marked = await run_sync(new_markers_in_work, self._repo, attempt)
        if not marked:
            return None
        return Refusal(
            State.CONFLICT, f"it leaves conflict markers in {listing(marked)}", again=Again.FIX, cause=Cause.CONFLICT
        )

    async def no_filtered_files(self, attempt: Attempt) -> Refusal | None:
        """Refuse a file whose git filter did not run. One that git-crypt should encrypt would land in the clear."""
        if not drivers(self._repo):
            return None
        skipped = self._state.settings.skip_filters
        paths = await run_sync(unfiltered, self._repo, skipped, _start_of_own_work(attempt), attempt.tip)
        if not paths:
            return None
        return Refusal(
            State.FAILED,
            f"it writes {listing(paths)}, which your git filters must handle and Ramet cannot",
            cause=Cause.SCOPE,
        )

    async def own_check(self, attempt: Attempt) -> Refusal | None:
        """Refuse work on which the task's own `check` fails."""
        check = attempt.task.spec.check
        if self._state.start.in_place and attempt.task.lead:
            # In a shared folder there is no merge to check, so the lead answers for the whole.
            check = self._state.settings.check
        if not check:
            return None
        result = await self._checks.run_with_retries(check, attempt.tip, attempt.base, "task")
        if result.passed:
            return None
        return for_failed_check(f"its own check, `{one_line(check)}`, fails", result, Again.FIX)

    async def flag_protected_files(self, attempt: Attempt) -> Refusal | None:
        """Log the protected files that the work changes. This refuses nothing, but `review` may then hold it."""
        if _start_of_own_work(attempt) == attempt.tip or attempt.flagged:
            return None
        if paths := await run_sync(self._protected_changes, attempt):
            await self._journal.record(e.WorkFlagged(attempt.number, tuple(paths)))
        return None

    async def review(self, attempt: Attempt) -> Refusal | None:
        """Hold work for the user, if they asked to review it or if it is flagged."""
        if self._flags_hold_it(attempt):
            return Refusal(State.REVIEW, f"it changes {listing(attempt.flagged)}")
        if not self._review_is_wanted(attempt) or _is_approved(attempt):
            return None
        if not await has_changes(self._repo, attempt):
            return None
        previous = attempt.previous
        if previous and previous.approved and previous.again in REPAIRS:
            return Refusal(State.REVIEW, "repaired since you approved it")
        return Refusal(State.REVIEW, "")

    async def merge_hooks(self, attempt: Attempt) -> Refusal | None:
        """Refuse work that a `before_merge` hook vetoes."""
        if not self._hooks.has("before_merge"):
            return None
        files = await run_sync(self._repo.changed_files, attempt.base, attempt.tip)
        if not files:
            return None
        vetoed = await self._hooks.first_veto(
            "before_merge",
            attempt.number,
            attempt.task,
            attempt=attempt.number,
            base=attempt.base,
            commit=attempt.tip,
            files=files,
            ref=self._state.attempt_ref(attempt),
            into=self._state.line_ref(attempt.line),
        )
        if vetoed is None:
            return None
        assert vetoed.veto
        # Only the user can make a hook run, so a repair would be spent for nothing.
        again = None if vetoed.could_not_run else Again.FIX
        return Refusal(State.REJECTED, vetoed.veto, again=again, cause=Cause.HOOK)

    def _protected_changes(self, attempt: Attempt) -> list[str]:
        start = attempt.task.added.sync
        if not start:
            return protected_paths(self._repo, self._state, own_changes(self._repo, attempt))
        paths = protected_paths(self._repo, self._state, self._repo.changed_files(start, attempt.tip))
        # What the session had already merged was flagged then.
        return sorted(set(paths) - set(self._repo.changed_files(start, attempt.base)))

    def _flags_hold_it(self, attempt: Attempt) -> bool:
        # Work on another line reaches the result only as part of its parent's, and is looked at there.
        if not attempt.flagged or attempt.approved or attempt.line != e.ROOT:
            return False
        return self._state.settings.approvals == "strict" or self._state.settings.pr_each

    def _must_change(self, task: Task) -> bool:
        if task.last_landed or task.tending:
            return False  # a follow-up may only answer a question
        if task.spec.must_change is not None:
            return task.spec.must_change
        # The setting spares the tasks that may rightly only answer. A child is judged through its parent.
        spared = task.spec.read_only or task.added.sync or task.interactive or task.parent
        return self._state.settings.must_change and not spared

    def _review_is_wanted(self, attempt: Attempt) -> bool:
        task = attempt.task
        if task.spec.review is not None:
            return task.spec.review
        return self._state.settings.review and not task.lead


def _start_of_own_work(attempt: Attempt) -> str:
    """Return the commit from which the task answers for changes. A sync does not answer for the user's commits."""
    return attempt.task.added.sync or attempt.base


def _work_under_repair(attempt: Attempt) -> Attempt | None:
    """Return the refused attempt that an agent was to repair, unless the task may end by dropping that work.

    A command that is run again may rightly find nothing left to do, and a sync counts for its history. A follow-up
    need not change anything.
    """
    task = attempt.task
    if attempt.previous is None or attempt.previous.taken_back or task.spec.command or task.added.sync:
        return None
    if task.last_landed or task.tending or task.spec.must_change is False:
        return None
    refused = attempt.previous.representative
    if refused.state in (State.CONFLICT, State.REJECTED) and refused.again is not Again.REVISE:
        return refused
    return None


def _is_approved(attempt: Attempt) -> bool:
    """Return whether the user has approved this work. A command may be run again, but an agent's repair is new work."""
    if attempt.task.spec.command:
        return any(earlier.approved for earlier in attempt.since_last_landing)
    return attempt.approved
