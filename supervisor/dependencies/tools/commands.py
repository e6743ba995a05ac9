"""What the commands of all tools are made of."""

from typing import NamedTuple

from ramet.supervisor.dependencies.project import Step

# Where a step that downloads keeps the Python packages with which a later step builds the tree's own.
BACKENDS = '"${TMPDIR:-/tmp}/backends"'


class Commands(NamedTuple):
    steps: list[Step]
    relock: Step | None


def fetch(command: str) -> Step:
    """Return a step that downloads, and runs none of the tree's code."""
    return Step(command, gets_credentials=True)


def offline_first(command: str, options: str) -> str:
    """Return a command that first makes do with what earlier steps downloaded, since it has no login itself."""
    return f"{command} {options} 2>/dev/null || {command}"


def build(command: str) -> Step:
    """Return a step that may run the tree's code."""
    return Step(command, gets_credentials=False)
