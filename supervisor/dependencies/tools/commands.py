"""The commands of one project."""

from typing import NamedTuple

from ramet.supervisor.dependencies.project import Step


class Commands(NamedTuple):
    steps: list[Step]
    relock: Step | None


def fetch(command: str) -> Step:
    """Return a step that downloads, and runs none of the tree's code."""
    return Step(command, gets_credentials=True)


def build(command: str) -> Step:
    """Return a step that may run the tree's code."""
    return Step(command, gets_credentials=False)
