"""`--only`: choosing some tasks of a file."""

from collections.abc import Mapping, Sequence

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.text import did_you_mean, one_line


def select(specs: Sequence[TaskSpec], groups: Mapping[str, Sequence[str]], names: Sequence[str]) -> set[str]:
    """Return the ids of the named tasks and of all that they need. Without `names`, these are all the ids.

    `groups` maps each name that the user may give to the ids that it stands for.
    """
    by_id = {spec.id: spec for spec in specs}
    if not names:
        return set(by_id)
    to_visit: list[str] = []
    for name in names:
        if name not in groups:
            hint = did_you_mean(name, groups) or " --dry-run lists the ids."
            raise BadInput(f'--only: the file has no task "{one_line(name)}".{hint}')
        to_visit += groups[name]
    chosen: set[str] = set()
    while to_visit:
        name = to_visit.pop()
        if name not in chosen:
            chosen.add(name)
            to_visit += by_id[name].needs
    return chosen
