"""The files that a task may change: those that its own `paths` allow, and those of each of its ancestors too."""

from collections.abc import Iterable

from ramet.supervisor.log.task import Task
from ramet.supervisor.taskfiles.paths import allows
from ramet.supervisor.text import listing

_MAX_NAMED = 200


def limits(task: Task) -> list[tuple[str, ...]]:
    """Return each list of patterns that holds for the task."""
    inherited = limits(task.parent) if task.parent else []
    if task.spec.paths and task.spec.paths not in inherited:
        return [task.spec.paths, *inherited]
    return inherited


def outside(task: Task, paths: Iterable[str]) -> list[str]:
    """Return those of the files that the task may not change."""
    its_limits = limits(task)
    return [path for path in paths if not all(allows(patterns, path) for patterns in its_limits)]


def in_words(task: Task) -> str:
    """Return the patterns that hold for the task."""
    return ", and only within ".join(listing(patterns, _MAX_NAMED) for patterns in limits(task))
