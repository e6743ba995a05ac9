"""A session's merge queues, one for each line."""

from collections.abc import Awaitable, Callable

from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queue import Queue, Surroundings
from ramet.supervisor.text import tail
from ramet.supervisor.worktrees.resources import WorkspaceFactory


class Queues:
    def __init__(
        self,
        journal: Journal,
        workspaces: WorkspaceFactory,
        checks: Checks,
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
        is_coming: Callable[[Task], bool],
    ) -> None:
        self.lines = Lines(journal, workspaces.repo)
        self._around = Surroundings(journal, workspaces.repo, checks, self.lines, start_soon, is_coming)
        self._queues: dict[int, Queue] = {}

    def __getitem__(self, line: int) -> Queue:
        if line not in self._queues:
            self._queues[line] = Queue(line, self._around)
        return self._queues[line]

    @property
    def busy(self) -> bool:
        return any(queue.busy for queue in self._queues.values())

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
        await self.lines.move(e.ROOT, base, not result or result.passed)

    def step(self, task: Task) -> str:
        return self[task.line].step(task)
