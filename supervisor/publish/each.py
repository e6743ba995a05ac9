"""`--pr-each`: in place of the merge queue, each task's work is checked alone and gets a pull request of its own."""

import hashlib
import itertools
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

import trio
from trio.to_thread import run_sync

from ramet.supervisor.errors import BadInput, RametError, Unavailable
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.history import publishable
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.publish.remote import Remote, require_gh, target_of
from ramet.supervisor.publish.result import BODY_ROOM
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.text import one_line
from ramet.supervisor.views import markdown


def require_possible(repo: Repository, settings: Settings, base: str, specs: Sequence[TaskSpec]) -> None:
    if repo.in_place or settings.dirty or settings.apply:
        raise BadInput("--pr-each needs a git repository, and cannot go with --dirty or --apply.")
    writers = {spec.id for spec in specs if not spec.read_only}
    if spec := next((spec for spec in specs if writers.intersection(spec.needs)), None):
        raise BadInput(f'With --pr-each every task starts from the base, so "{spec.id}" can need only read_only tasks.')
    remote = Remote(repo, target_of(repo, settings, repo.current_branch()))
    require_gh()
    upstream = remote.target and repo.resolve(f"refs/remotes/{remote.name}/{remote.target}")
    if upstream and not repo.is_ancestor(base, upstream):
        raise BadInput(
            f"--pr-each would put your unpushed commits into every pull request. Push {remote.target} first."
        )


class PullRequests:
    """Delivers each task's work as a pull request of its own."""

    def __init__(
        self, journal: Journal, repo: Repository, checks: Checks, before_push: Callable[[], Awaitable[None]]
    ) -> None:
        self._journal = journal
        self._repo = repo
        self._checks = checks
        self._before_push = before_push
        self._session = journal.state
        self._in_turn = trio.StrictFIFOLock()  # GitHub limits those who create many things at once

    @cached_property
    def _remote(self) -> Remote:
        return Remote(self._repo, target_of(self._repo, self._session.settings, self._session.start.checkout))

    def already_open(self) -> list[e.Event]:
        """Ends the tasks that have not begun and have one. This blocks."""
        if self._remote.tip(prefix := self._session.settings.branch or "ramet"):
            raise BadInput(
                f'The remote has a branch "{prefix}", so none can lie beneath it. Choose another with --branch.'
            )
        found = {re.sub(r"\.\d+$", "", branch): (branch, url) for branch, url in self._remote.open_requests().items()}
        events: list[e.Event] = []
        for task in self._session.unfinished:
            if not task.attempts and not task.parent and (known := found.get(self._branch(task))):
                events.append(e.PullRequestFound(task.id, *known))
                events.append(e.TaskEnded(task.id, State.SKIPPED, f"its pull request is open: {known[1]}"))
        return events

    async def offer(self, attempt: Attempt) -> Refusal | None:
        task, journal = attempt.task, self._journal
        if task.added.sync:
            return Refusal(State.FAILED, "with --pr-each there is no result to sync into")
        if check := self._session.settings.check:
            result = await self._checks.confirmed(check, attempt.tip, attempt.base)
            if not result.passed:
                return Refusal(State.REJECTED, "the check fails on its work", result.output, Again.FIX)
        async with self._in_turn:
            if task.stop_reason:
                await trio.sleep_forever()  # the cancellation is on its way
            try:
                branch, url = (
                    (task.pushed, None)
                    if task.pushed
                    else await run_sync(self._free_branch, task, abandon_on_cancel=True)
                )
                if url:
                    journal.append(e.PullRequestFound(task.id, branch, url))
                    return Refusal(State.SKIPPED, f"its pull request is open: {url}")
                await journal.record(e.PushStarted(attempt.number, branch))
                # So that no machine that takes over does the work again, and pushes another commit.
                await self._before_push()
                url = await run_sync(self._open, attempt, branch, self._body(task), abandon_on_cancel=True)
            except RametError as error:
                raise Unavailable(f"its pull request could not be opened: {error}") from None
            journal.append(e.PullRequestFound(task.id, branch, url, attempt.number))
            journal.append(e.AttemptMoved(attempt.number, State.MERGED))
        return None

    def _branch(self, task: Task) -> str:
        words = re.sub(r"[^A-Za-z0-9_]+", "-", task.id).strip("-")[:60]
        mark = hashlib.sha256(task.id.encode(errors="replace")).hexdigest()[:8]
        return f"{self._session.settings.branch or 'ramet'}/{'-'.join(filter(None, [words, mark]))}"

    def _free_branch(self, task: Task) -> tuple[str, str | None]:
        """Or one whose request was opened meanwhile. One that a closed request left may hold someone's commits."""
        for number in itertools.count(1):
            name = self._branch(task) + f".{number}" * (number > 1)
            if not self._remote.tip(name):
                break
            if url := self._remote.open_requests(name).get(name):
                return name, url
        return name, None

    def _body(self, task: Task) -> str:
        opening = markdown.signature(self._session)
        return markdown.report(self._session, [task], [opening], BODY_ROOM, states=False)

    def _open(self, attempt: Attempt, branch: str, body: str) -> str:
        self._remote.push(attempt.tip, branch)
        spec = attempt.task.spec
        title = one_line(publishable(spec.id if spec.command else spec.objective.strip().split("\n")[0], spec), 72)
        return self._remote.open_requests(branch).get(branch) or self._remote.open_request(branch, title, body)
