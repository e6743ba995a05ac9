"""A session's merge queues, one for each line."""

from collections.abc import Awaitable, Callable

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queue import Queue, Surroundings
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.text import tail


class Queues:
    def __init__(
        self,
        journal: Journal,
        repo: Repository,
        checks: Checks,
        lines: Lines,
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
        is_coming: Callable[[Task], bool],
    ) -> None:
        self._lines = lines
        self._around = Surroundings(journal, repo, checks, self._lines, start_soon, is_coming)
        self._queues: dict[int, Queue] = {}

    def __getitem__(self, line: int) -> Queue:
        if line not in self._queues:
            self._queues[line] = Queue(line, self._around)
        return self._queues[line]

    async def submit(self, attempt: Attempt) -> Refusal | None:
        """Hand finished work to the queue of its line. Return None once it is merged, or else why it was not."""
        return await self[attempt.line].submit(attempt)

    def open(self) -> None:
        """Check the base while the first children work."""
        if not self._around.repo.in_place and not self._around.journal.state.settings.pr_each:
            self[e.ROOT].serve()

    async def judge_folder(self) -> None:
        """Outside a repository the check runs once, when all have finished."""
        journal = self._around.journal
        check, base = journal.state.settings.check, journal.state.start.base
        result = await self._around.checks.confirmed(check, base, None) if check else None
        if result and not result.passed:
            journal.append(e.Noticed(f"The check fails on the folder.\n{tail(result.output)}"))
        await self._lines.move(e.ROOT, base, not result or result.passed)

    def step(self, task: Task) -> str:
        return self[task.line].step(task)
