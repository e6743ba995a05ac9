"""What a merge queue is doing at this moment, for `ps` and the interface."""

from msgspec import Struct

from ramet.supervisor.log.task import Task


class QueueProgress(Struct, frozen=True, kw_only=True):
    """The work in one line's queue. Each task is in one of the three lists. The log says which checks are running."""

    line: int
    under_check: tuple[Task, ...]
    suspects: tuple[Task, ...]  # a run failed, and one of these may be the reason
    waiting: tuple[Task, ...]
