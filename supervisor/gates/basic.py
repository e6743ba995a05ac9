"""The list of gates that stands before every merge. Each looks at one attempt's work alone."""

from collections.abc import Awaitable, Callable

from trio.to_thread import run_sync

from ramet.supervisor.gates.audit import goal_is_met
from ramet.supervisor.gates.planning import plan_is_approved
from ramet.supervisor.gates.reviewer import second_opinion
from ramet.supervisor.git.filters import unfiltered
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import REPAIRS, Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.markers import files_with_new_markers
from ramet.supervisor.merge.protected import protected
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.scheduling.services import Services
from ramet.supervisor.taskfiles.answers import mismatch
from ramet.supervisor.text import listing, one_line

Gate = Callable[[Services, Attempt], Awaitable[Refusal | None]]


def _own_work(attempt: Attempt) -> tuple[str, str]:
    """The user's commits, which a sync brings in, are not the task's to answer for."""
    return attempt.task.added.sync or attempt.base, attempt.tip


async def no_new_markers(services: Services, attempt: Attempt) -> Refusal | None:
    repo = services.workspaces.repo
    marked = await run_sync(files_with_new_markers, repo, attempt.base, attempt.tip)
    if marked and (synced := attempt.task.added.sync):
        marked = sorted(set(marked) & set(await run_sync(files_with_new_markers, repo, synced, attempt.tip)))
    return (
        Refusal(State.CONFLICT, f"it leaves conflict markers in {listing(marked)}", again=Again.FIX) if marked else None
    )


async def no_filtered_files(services: Services, attempt: Attempt) -> Refusal | None:
    """A file that git-crypt should have encrypted would be committed in the clear."""
    if paths := await run_sync(
        unfiltered, services.workspaces.repo, services.workspaces.settings.skip_filters, *_own_work(attempt)
    ):
        return Refusal(State.FAILED, f"it writes {listing(paths)}, which your git filters must handle and Ramet cannot")
    return None


async def answer_fits(services: Services, attempt: Attempt) -> Refusal | None:
    schema = attempt.task.spec.output_schema
    if schema is not None and (fault := await run_sync(mismatch, attempt.result or "", schema, abandon_on_cancel=True)):
        return Refusal(State.FAILED, f"its answer does not fit its output_schema: {fault}", again=Again.ANSWER)
    return None


async def own_check(services: Services, attempt: Attempt) -> Refusal | None:
    state, task = services.journal.state, attempt.task
    # In a shared folder there is no merge to check, so the lead answers for the whole.
    if check := state.settings.check if state.start.in_place and task.lead else task.spec.check:
        result = await services.checks.confirmed(check, attempt.tip, attempt.base, "task")
        if not result.passed:
            return Refusal(State.REJECTED, f"its own check, `{one_line(check)}`, fails", result.output, Again.FIX)
    return None


async def flag_protected_files(services: Services, attempt: Attempt) -> Refusal | None:
    workspaces, (old, new) = services.workspaces, _own_work(attempt)
    if old != new and not attempt.flagged:
        paths = await run_sync(
            lambda: protected(workspaces.repo, services.journal.state, workspaces.repo.changed_files(old, new))
        )
        if attempt.task.added.sync:
            paths = sorted(set(paths) - set(await run_sync(workspaces.repo.changed_files, old, attempt.base)))
        if paths:
            await services.journal.record(e.WorkFlagged(attempt.number, tuple(paths)))
    return None


async def review(services: Services, attempt: Attempt) -> Refusal | None:
    """An agent's repair is new work, and is held again. A command that was approved may be run again."""
    task = attempt.task
    wanted = services.journal.state.settings.review and not task.lead if task.spec.review is None else task.spec.review
    # Other work reaches the result only as part of its parent's, and is looked at there.
    settings = services.journal.state.settings
    flagged = attempt.flagged and attempt.line == e.ROOT and (settings.approvals == "strict" or settings.pr_each)
    approved = any(earlier.approved for earlier in attempt.chain) if task.spec.command else attempt.approved
    if flagged and not attempt.approved:
        return Refusal(State.REVIEW, f"it changes {listing(attempt.flagged)}")
    if wanted and not approved and await has_changes(services, attempt):
        repaired = attempt.previous and attempt.previous.approved and attempt.previous.again in REPAIRS
        return Refusal(State.REVIEW, "repaired since you approved it" if repaired else "")
    return None


async def merge_hooks(services: Services, attempt: Attempt) -> Refusal | None:
    state = services.journal.state
    if services.hooks.has("before_merge") and (
        files := await run_sync(services.workspaces.repo.changed_files, attempt.base, attempt.tip)
    ):
        about = {"attempt": attempt.number, "base": attempt.base, "commit": attempt.tip, "files": files}
        places = {"ref": state.attempt_ref(attempt), "into": state.line_ref(attempt.line)}
        if veto := await services.hooks.ask("before_merge", attempt.number, attempt.task, **about, **places):
            return Refusal(State.REJECTED, veto, again=Again.FIX)
    return None


GATES: tuple[Gate, ...] = (
    plan_is_approved,
    answer_fits,
    no_new_markers,
    no_filtered_files,
    own_check,
    flag_protected_files,
    second_opinion,
    goal_is_met,
    review,
    merge_hooks,
)


async def has_changes(services: Services, attempt: Attempt) -> bool:
    return attempt.tip != attempt.base and bool(
        await run_sync(services.workspaces.repo.changed_files, attempt.base, attempt.tip)
    )
