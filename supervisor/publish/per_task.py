"""`--pr-each`: in place of the merge queue, each task's work is checked alone and gets a pull request of its own."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import trio
from trio.to_thread import run_sync

from ramet.supervisor.errors import BadInput, Cause, RametError, Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import NOT_LANDED, Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.merge.refusal import Refusal, for_failed_check
from ramet.supervisor.publish.following import may_follow_the_branch, plan_to_follow
from ramet.supervisor.publish.needs import ONLY_OTHERS_LEFT
from ramet.supervisor.publish.remote import GitHubRemote, base_branch, require_gh
from ramet.supervisor.publish.replies import Outcome
from ramet.supervisor.publish.survey import Survey
from ramet.supervisor.publish.task_branch import Push, TaskBranches
from ramet.supervisor.scheduling.landing import has_changes
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.text import listing, one_line

# How often a push is prepared again, because someone else was quicker.
_PUSH_TRIES = 3
# The failures that an agent is likely to repeat. A broken machine or model is no reason to stop trying.
_LASTING_CAUSES = (Cause.BLOCKED, Cause.CHECK, Cause.CONFLICT, Cause.HOOK, Cause.LIMIT, Cause.SCOPE)

# A cancelled task does not wait for the network.
_in_thread = partial(run_sync, abandon_on_cancel=True)


def require_possible(repo: Repository, settings: Settings, base: str, specs: Sequence[TaskSpec]) -> None:
    """Raise unless each of these tasks could get a pull request of its own on the commit `base`."""
    if repo.in_place or settings.dirty or settings.apply:
        raise BadInput("--pr-each needs a git repository, and cannot go with --dirty or --apply.")
    writers = {spec.id for spec in specs if not spec.read_only}
    for spec in specs:
        if writers.intersection(spec.needs):
            raise BadInput(
                f'With --pr-each every task starts from the base, so "{spec.id}" can need only read_only tasks.'
            )
    remote = GitHubRemote(repo, base_branch(repo, settings, repo.current_branch()))
    require_gh()
    if not remote.base:
        return
    upstream = repo.resolve(f"refs/remotes/{remote.route.target_remote}/{remote.base}")
    if upstream and not repo.is_ancestor(base, upstream):
        raise BadInput(f"--pr-each would put your unpushed commits into every pull request. Push {remote.base} first.")


class PullRequests:
    """Delivers each task's work as a pull request of its own. `before_push` brings the checkpoint up to date."""

    def __init__(
        self, journal: Journal, repo: Repository, baselines: Baselines, before_push: Callable[[], Awaitable[None]]
    ) -> None:
        self._journal = journal
        self._repo = repo
        self._baselines = baselines
        self._before_push = before_push
        self._session = journal.state
        self._branches = TaskBranches(repo, journal.state, self._notice_from_thread)
        self._one_at_a_time = trio.StrictFIFOLock()  # GitHub limits those who create many things at once

    def _notice_from_thread(self, text: str) -> None:
        trio.from_thread.run_sync(self._journal.append, e.Noticed(text))

    async def survey(self) -> None:
        """Skip the tasks that their pull requests leave nothing to do for, and plan the work of the others."""
        session = self._session
        # Even a file without rows can have left pull requests behind.
        if not session.unfinished and (session.survey or not session.settings.pr_update):
            return
        events = await _in_thread(lambda: Survey(self._repo, session, self._branches.remote).events())
        for event in events:
            self._journal.append(event)

    async def report_failures(self) -> None:
        """Tell reviewers of each update that an agent could not make. Later runs then do not pay for it again."""
        for task in self._session.tasks.values():
            attempt = task.attempt
            if not (attempt and attempt.owes_a_reply and task.spec.prompt):
                continue
            if task.state in NOT_LANDED and task.cause in _LASTING_CAUSES and not attempt.needs_no_work:
                try:
                    await _in_thread(self._branches.answer, attempt, Outcome.FAILED, None)
                except RametError as error:
                    notice = f"The pull request of {task.id} could not be told that its update failed: {error}"
                    self._journal.append(e.Noticed(notice))

    async def follow_the_branch(self, task: Task, lane: int) -> None:
        """Have the lane's next attempt start from the pull request's branch, if someone else has pushed to that."""
        previous = task.latest.get(lane)
        if previous is None or not may_follow_the_branch(previous):
            return
        # If the remote cannot be reached now, their commits are merged in before the push.
        with suppress(RametError):
            planned = await _in_thread(plan_to_follow, self._repo, self._session, self._branches.remote, previous)
            if planned:
                self._journal.append(planned)

    async def deliver(self, attempt: Attempt) -> Refusal | None:
        """Check the attempt's work and bring it to its pull request. Return None once it is there, or else why not."""
        if attempt.task.added.sync:
            return Refusal(State.FAILED, "with --pr-each there is no result to sync into", cause=Cause.SETUP)
        is_empty = attempt.owes_a_reply and not await has_changes(self._repo, attempt)
        if not is_empty and (refusal := await self._check(attempt, attempt.tip)):
            return refusal
        async with self._one_at_a_time:
            if attempt.task.stop_reason:
                await trio.sleep_forever()  # the cancellation is on its way
            try:
                if is_empty:
                    await self._end_unpushed(attempt, Outcome.EMPTY)
                    return None
                return await self._publish(attempt)
            except Unavailable:
                raise
            except RametError as error:
                verb = "updated" if attempt.task.pull_request else "opened"
                raise Unavailable(f"its pull request could not be {verb}: {error}", cause=Cause.MACHINE) from None

    async def _check(self, attempt: Attempt, commit: str) -> Refusal | None:
        """Refuse work on which the check fails. What fails on its base too is not its fault, and gets no repair."""
        settings = self._session.settings
        if not settings.check:
            return None
        found = await self._baselines.compare(settings.check, commit, attempt.base)
        if found.is_to_blame:
            return for_failed_check("the check fails on its work", found.result, Again.FIX)
        if not found.result.passed:
            summary = "the check already fails on the base, so its work cannot be judged"
            return Refusal(State.FAILED, summary, evidence=found.base.output, cause=Cause.CHECK)
        if found.base.known_failures and settings.known_failures == "deny":
            summary = (
                f"its work breaks nothing, but the check already fails on the base, in "
                f"{one_line(listing(found.base.known_failures), 500)}. With --known-failures allow, that does not count"
            )
            return Refusal(State.FAILED, summary, cause=Cause.CHECK)
        return None

    async def _publish(self, attempt: Attempt) -> Refusal | None:
        task = attempt.task
        opened = task.pull_request
        if opened and opened.attempt and self._session.attempts[opened.attempt].tip == attempt.tip:
            # This very commit was only checked again. Its pull request may since have been merged or closed.
            self._end_merged(attempt, opened.branch, opened.url)
            return None
        branch = attempt.tending.branch if attempt.tending else task.pushed
        if not branch:
            branch, open_url = await run_sync(self._branches.choose, task, abandon_on_cancel=True)
            if open_url:
                self._journal.append(e.PullRequestFound(task.id, branch, open_url))
                return Refusal(State.SKIPPED, f"its pull request is open: {open_url}")
        push = await self._push(attempt, branch)
        if isinstance(push, Refusal):
            return push

        if not attempt.tending:
            self._end_merged(attempt, branch, await _in_thread(self._branches.open, attempt, branch, push.own))
        elif push.has_arrived and not attempt.push:
            await self._end_unpushed(attempt, Outcome.UNCHANGED)
        else:
            if attempt.owes_a_reply:
                await _in_thread(self._branches.answer, attempt, Outcome.PUSHED, push.own)
            self._end_merged(attempt, branch, attempt.tending.url)
        return None

    async def _push(self, attempt: Attempt, branch: str) -> Push | Refusal:
        """Bring the attempt's work to the branch, on top of whatever that has."""
        for _ in range(_PUSH_TRIES):
            push = await _in_thread(self._branches.prepare, attempt, branch)
            if isinstance(push, Refusal) or push.has_arrived:
                return push
            refs = {self._session.delivery_ref(commit): commit for commit in (push.own, push.joined) if commit}
            if push.joined or push.own != attempt.tip:
                await run_sync(self._repo.set_refs, refs)
            if push.joined and (refusal := await self._check_joined(attempt, push.joined)):
                return refusal
            await self._journal.record(self._record_of(attempt, branch, push))
            # A machine that takes over must know of this push, or it would do the work again and push another commit.
            await self._before_push()
            if await _in_thread(self._branches.push, push.joined or push.own, branch):
                return push
        raise RametError(f"others keep pushing to {branch}.")

    def _record_of(self, attempt: Attempt, branch: str, push: Push) -> e.PushStarted:
        if push.own == attempt.tip:
            return e.PushStarted(attempt.number, branch, joined=push.joined)
        settings = self._session.settings
        return e.PushStarted(
            attempt=attempt.number,
            branch=branch,
            commit=push.own,
            history=settings.history,
            joined=push.joined,
            signoff=settings.signoff,
            sign=settings.sign,
        )

    async def _check_joined(self, attempt: Attempt, joined: str) -> Refusal | None:
        """Refuse work that passes alone, but not together with what others have pushed."""
        refusal = await self._check(attempt, joined)
        if refusal is None or refusal.check is None:
            return refusal
        summary = "the check fails on its work together with what someone else has pushed to its branch"
        again = None if attempt.task.spec.command else Again.MERGE
        return replace(refusal, state=State.CONFLICT, summary=summary, again=again)

    def _end_merged(self, attempt: Attempt, branch: str, url: str) -> None:
        self._journal.append(e.PullRequestFound(attempt.task.id, branch, url, attempt.number))
        self._journal.append(e.AttemptMoved(attempt.number, State.MERGED))

    async def _end_unpushed(self, attempt: Attempt, outcome: Outcome) -> None:
        """End an attempt that has tended a pull request, and has nothing to push to it."""
        assert attempt.tending
        if attempt.owes_a_reply:
            await _in_thread(self._branches.answer, attempt, outcome, None)
        reason = f"nothing was pushed to {attempt.tending.url}"
        if outcome is Outcome.EMPTY and attempt.task.spec.command and attempt.tending.own != attempt.tending.head:
            reason = f"{ONLY_OTHERS_LEFT} in {attempt.tending.url}"
        elif outcome is Outcome.EMPTY:
            reason = f"nothing is left of its change, so {attempt.tending.url} can be closed"
        self._journal.append(e.AttemptMoved(attempt.number, State.UNCHANGED, reason))

    async def report_round(self, task: Task, verdict: e.RoundJudged) -> None:
        """Have the task's pull request describe all of its rounds, and make it ready once `until` has passed."""
        opened = task.pull_request
        if opened is None or opened.attempt is None:
            return
        before = task.rounds.latest
        if before and before.passed and verdict.passed:
            return  # this is a follow-up, and people may have edited the text since it was ready
        attempt = self._session.attempts[opened.attempt]
        async with self._one_at_a_time:
            try:
                await _in_thread(self._branches.report_round, attempt, opened.branch, verdict)
            except RametError as error:
                raise Unavailable(str(error), cause=Cause.MACHINE) from None
