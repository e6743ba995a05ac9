"""What each task is doing at this moment. The log does not hold this, because it changes too often."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ramet.supervisor.control.protocol import QueuedWork
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.queueing.queues import Queues
from ramet.supervisor.scheduling.admission import Admission
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.scheduling.waiting import blocking_need


class StatusBoard:
    """The engine posts here. `ramet ps`, the progress display, parents and checkpoints read it."""

    def __init__(
        self, session: Session, admission: Admission, queues: Queues, is_driven: Callable[[Task], bool]
    ) -> None:
        self._session = session
        self._admission = admission
        self._queues = queues
        self._is_driven = is_driven
        self._runs: dict[Task, list[Run]] = {}
        self._waits: dict[tuple[Task, int], str] = {}  # by task and lane

    @contextmanager
    def showing(self, run: Run) -> Iterator[None]:
        """List `run` for the length of the block."""
        runs = self._runs.setdefault(run.attempt.task, [])
        runs.append(run)
        try:
            yield
        finally:
            runs.remove(run)

    @contextmanager
    def waiting(self, task: Task, lane: int, what: str) -> Iterator[None]:
        """Say what a lane that has no worktree waits for, for the length of the block."""
        self._waits[task, lane] = what
        try:
            yield
        finally:
            del self._waits[task, lane]

    def runs(self, task: Task) -> list[Run]:
        """Return the task's attempts that have a worktree."""
        return list(self._runs.get(task, ()))

    def step(self, task: Task) -> str | None:
        """Return what the task is waiting on. Of a race, this is the lane that speaks for it."""
        if not self._is_driven(task):
            return None
        lane = task.attempt.lane if task.attempt else 1
        if what := self._waits.get((task, lane)):
            return what
        for run in self.runs(task):
            if run.attempt.lane == lane:
                return self._step_of_run(run)
        if need := blocking_need(self._session, task):
            return f"the task {need.id}"
        if task.state is State.MERGING:
            return self._step_of_landing(task)
        if task.state in (State.QUEUED, State.PAUSED):
            return "a free slot"
        return None

    def queued_work(self) -> QueuedWork:
        """Return the tasks in the queues of all lines."""
        lines = self._queues.progress()
        return QueuedWork(
            under_check=tuple(task.id for line in lines for task in line.under_check),
            suspects=tuple(task.id for line in lines for task in line.suspects),
            waiting=tuple(task.id for line in lines for task in line.waiting),
        )

    def _step_of_run(self, run: Run) -> str:
        starting = run.worktree.workspace.sandbox is None and run.attempt.state is State.RUNNING
        if starting and self._admission.shortage and not run.attempt.task.observer:
            return self._admission.shortage
        return run.activity.step

    def _step_of_landing(self, task: Task) -> str:
        consulted = task.attempt.consulted if task.attempt else []
        for observer_attempt in consulted:
            if observer_attempt.state is State.RUNNING:
                return f"the {observer_attempt.task.observer}"
        return self._queues.waits_for(task)
