"""What a merge queue is doing at this moment, for `ps` and the interface."""

from dataclasses import dataclass

from ramet.supervisor.log.task import Task


@dataclass(frozen=True, kw_only=True)
class QueueProgress:
    """The work in one line's queue. Each task is in one of the three lists. The log says which checks are running."""

    line: int
    under_check: tuple[Task, ...]
    suspects: tuple[Task, ...]  # a run failed, and one of these may be the reason
    waiting: tuple[Task, ...]
