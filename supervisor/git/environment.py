"""The variables that point git at a repository.

Git sets them for its hooks and aliases. If Ramet is started from one, they would redirect every git command that Ramet
runs, and those of the programs that it starts, such as `gh` and the user's hooks.
"""

from collections.abc import Mapping, MutableMapping

REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
)


def without_repository_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of `environment` that is fit for a program that may run git."""
    return {name: value for name, value in environment.items() if name not in REPOSITORY_VARIABLES}


def drop_repository_variables(environment: MutableMapping[str, str]) -> None:
    """Remove the variables in place. Only the `ramet` command may pass `os.environ`, since it owns its process."""
    for name in REPOSITORY_VARIABLES:
        environment.pop(name, None)
