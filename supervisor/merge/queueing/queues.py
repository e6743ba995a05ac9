"""A session's merge queues, one for each line."""

from collections.abc import Awaitable, Callable
from functools import partial

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.baseline import Baselines
from ramet.supervisor.merge.checks import Checks
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.intake import Tasks
from ramet.supervisor.merge.queueing.progress import QueueProgress
from ramet.supervisor.merge.queueing.queue import Queue
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.text import tail


class Queues:
    """Hands finished work to the queue of its line, and makes each queue when it is first needed."""

    def __init__(
        self,
        journal: Journal,
        repo: Repository,
        *,
        checks: Checks,
        baselines: Baselines,
        lines: Lines,
        start_soon: Callable[[Callable[[], Awaitable[None]]], None],
        tasks: Tasks,
    ) -> None:
        self._journal = journal
        self._repo = repo
        self._checks = checks
        self._lines = lines
        self._new_queue = partial(
            Queue,
            journal=journal,
            repo=repo,
            checks=checks,
            baselines=baselines,
            lines=lines,
            start_soon=start_soon,
            tasks=tasks,
        )
        self._queues: dict[int, Queue] = {}

    async def submit(self, attempt: Attempt) -> Refusal | None:
        """Hand finished work to the queue of its line. Return None once it is merged, or else why it was not."""
        return await self._queue_of(attempt.line).submit(attempt)

    def check_base(self) -> None:
        """Start the root line's queue, so that it checks the base while the first children work."""
        if not self._repo.in_place and not self._journal.state.settings.pr_each:
            self._queue_of(e.ROOT).start()

    async def check_folder(self) -> None:
        """Run the check on a folder that is no repository. That happens once, when all tasks have finished."""
        state = self._journal.state
        green = True
        if check := state.settings.check:
            result = await self._checks.run_with_retries(check, state.start.base, None)
            green = result.passed
            if not result.passed:
                self._journal.append(e.Noticed(f"The check fails on the folder.\n{tail(result.output)}"))
        await self._lines.move(e.ROOT, state.start.base, green)

    def waits_for(self, task: Task) -> str:
        """Return what a merging task is waiting for, in the words of its status line."""
        return self._queue_of(task.line).waits_for(task)

    async def start_for_repair(self, refused: Attempt) -> tuple[str, tuple[int, ...]]:
        """Return the commit on which the attempt's conflict is repaired, and the unlanded attempts in it."""
        return await self._queue_of(refused.line).intake.start_for_repair(refused)

    def progress(self) -> list[QueueProgress]:
        """Return what each line's queue is doing."""
        return [queue.progress() for queue in self._queues.values()]

    def _queue_of(self, line: int) -> Queue:
        if line not in self._queues:
            self._queues[line] = self._new_queue(line)
        return self._queues[line]
